"""Where the server listens, and who may connect."""

import ipaddress
import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from paceline.core.errors import UsageError

TOKEN_VARIABLE = "PACELINE_TOKEN"
LOOPBACK = "127.0.0.1"
EVERYWHERE = {"0.0.0.0": LOOPBACK, "": LOOPBACK, "::": "::1"}  # and how to reach each from here
PORT_NAMES = ("port", "ws_port", "relaax_port", "relaax_ws_port")


@dataclass(frozen=True, kw_only=True)
class Network:
    """A port of None is off, and 0 picks a free one."""

    host: str = LOOPBACK
    port: int | None = 7000
    ws_port: int | None = None
    relaax_port: int | None = None
    relaax_ws_port: int | None = None
    origins: tuple[str, ...] = ()
    token: str | None = field(default=None, repr=False)
    certificate: Path | None = None
    private_key: Path | None = None

    def __post_init__(self) -> None:
        if not self.token and not _is_loopback(self.host):
            raise UsageError(
                f"Other machines can reach {self.host!r}, so clients need a token. "
                f"Put one in {TOKEN_VARIABLE}, or in a file named by --token-file."
            )
        if self.private_key and not self.certificate:
            raise UsageError("--tls-key needs --tls-cert.")

    @property
    def has_relaax(self) -> bool:
        return self.relaax_port is not None or self.relaax_ws_port is not None

    @property
    def is_readable_by_others(self) -> bool:
        return self.certificate is None and not _is_loopback(self.host)

    def tls(self) -> ssl.SSLContext | None:
        if self.certificate is None:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.private_key)
        except OSError as error:
            raise UsageError(f"Cannot load the certificate {self.certificate}: {error}") from None
        return context

    def bind(self, name: str) -> socket.socket | None:
        """One socket, so that port 0 gives one number. RELAAX has no token, and stays local."""
        if (port := getattr(self, name)) is None:
            return None
        host = LOOPBACK if name.startswith("relaax") or self.host == "localhost" else self.host
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            flag = "--" + name.replace("_", "-")
            raise UsageError(f"Cannot listen on {host}, {flag} {port}: {error}") from None


def read_token(path: Path) -> str:
    try:
        token = path.expanduser().read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "it is not UTF-8")  # never the bytes themselves
        raise UsageError(f"Cannot read the token in {path}: {reason}.") from None
    if not token:
        raise UsageError(f"{path} holds no token.")
    return token


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""Simulators that connect over a socket: the protocol, its transports and their guards."""

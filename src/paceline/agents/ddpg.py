"""Deep deterministic policy gradient (Lillicrap et al. 2016, arXiv:1509.02971).

It is TD3 without that paper's three changes.
"""

from dataclasses import dataclass

from paceline.agents.td3 import TD3
from paceline.core.settings import NonNegative, Size


@dataclass(frozen=True, kw_only=True)
class DDPG(TD3):
    critics: Size = 1
    policy_delay: Size = 1
    target_noise: NonNegative = 0.0

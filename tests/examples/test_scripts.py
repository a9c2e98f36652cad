from pathlib import Path

import pytest

from tests.envs.processes import output_of

EXAMPLES = Path(__file__).parents[2] / "examples"


# Random play earns about 22 on CartPole, and Forage gives the default encoder under 3.
@pytest.mark.thorough
@pytest.mark.parametrize(("script", "least"), [("custom_algorithm", 150), ("custom_encoder", 5)])
def test_a_script_learns_its_task(script, least):
    as_users_run_it = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}
    output = output_of(str(EXAMPLES / f"{script}.py"), variables=as_users_run_it)
    assert float(output.removeprefix("Mean return: ")) > least

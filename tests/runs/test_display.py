from paceline.runs.display import Display


def test_the_time_limit_of_a_resumed_run_leaves_out_its_earlier_seconds(capsys):
    status = {"steps": 500, "steps_per_second": 1e-3, "return_mean": None, "crashes": 0}
    Display(1000, time_limit=5400, quiet=False).show(status | {"seconds": 9000})
    assert "/s  1:" in capsys.readouterr().err  # an hour and some minutes

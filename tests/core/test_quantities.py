import pytest

from paceline.core.quantities import parse_count, parse_duration


@pytest.mark.parametrize("text", ["100000", "100_000", "1e5", "1E+5", "100k", "100K", "0.1M"])
def test_counts(text):
    assert parse_count(text) == 100_000


def test_a_large_count_is_exact():
    assert parse_count("9007199254740993") == 2**53 + 1


@pytest.mark.parametrize("text", ["", "k", "-1", "1.5", "1e-3", "1,5", "nan", "inf", "1e999", "5x"])
def test_what_is_no_count_is_refused(text):
    with pytest.raises(ValueError, match="whole number"):
        parse_count(text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("90s", 90), ("1.5m", 90), ("1h30m", 5400), ("1H 30M", 5400), ("2d", 172_800)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "m", "-5s", "1h30", "10ms", "1:30", "1 30", "soon"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)

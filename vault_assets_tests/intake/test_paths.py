import pytest

from vault_assets.archive.paths import is_passed_over, path_time


@pytest.mark.parametrize(
    ("path", "time"),
    [
        ("2026-01-05.csv", "2026-01-05T00:00:00"),
        ("crm_20260105T070000.csv", "2026-01-05T07:00:00"),
        ("crm20260105070809.csv", "2026-01-05T07:08:09"),
        ("20260105_0700.csv", "2026-01-05T07:00:00"),
        ("2026-01-05 07.30.00.xlsx", "2026-01-05T07:30:00"),
        ("2026-01-05T07-30-00.csv", "2026-01-05T07:30:00"),
        ("2026-01-05T07.csv", "2026-01-05T07:00:00"),
        ("2026-01-05T07:00:00+02:00.csv", "2026-01-05T07:00:00+02:00"),
        ("2026-01-05T07:00:00.25.csv", "2026-01-05T07:00:00"),
        ("20260105T070000.123456Z.parquet", "2026-01-05T07:00:00.123456+00:00"),
        ("2026-01-05/part-1.parquet", "2026-01-05T00:00:00"),
        ("2026-01-05/0001.parquet", "2026-01-05T00:00:00"),
        ("2026-01-05_01.csv", "2026-01-05T00:00:00"),
        ("2026-01-05_0002.csv", "2026-01-05T00:00:00"),
        ("2026-01-05/written_20260106.csv", "2026-01-05T00:00:00"),
        ("2026-01-05/crm_20260105T0700.csv", "2026-01-05T07:00:00"),
        ("2026/01/05/data.csv", "2026-01-05T00:00:00"),
        ("year=2026/month=1/day=5/hour=07/data.csv", "2026-01-05T07:00:00"),
        ("Kunden 05.01.2026.csv", "2026-01-05T00:00:00"),
        ("customers.csv", None),
        ("batch_12345678.csv", None),
    ],
)
def test_the_time_in_a_path(path, time):
    found = path_time(path)
    assert (found and found.isoformat()) == time


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("2026-02-30.csv", "not a date"),
        ("03-04-2026.csv", "day or month first"),
        ("20260101_20260107.csv", "two dates"),
    ],
)
def test_an_unclear_time_is_not_guessed(path, cause):
    with pytest.raises(ValueError, match=cause):
        path_time(path)


def test_hidden_and_temporary_files_are_passed_over():
    passed = [
        ".a.csv",
        "~$a.xlsx",
        "a.csv.tmp",
        "a.csv.part",
        "a.csv~",
        "_temporary/0/a.csv",
        "x/_SUCCESS",
        "README.txt",
    ]
    assert [path for path in [*passed, "_2026-01-05.csv", "part-1.csv"] if is_passed_over(path)] == passed

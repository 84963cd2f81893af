"""A boolean keyword is a switch or a value, as the command-line parser defines its flag."""

from pathlib import Path

import numpy
import pytest
import segmill


@pytest.mark.parametrize(("header", "expected_row_count"), [(True, 2), (False, 3), (numpy.False_, 3), (None, 2)])
def test_header_keyword_decides_whether_first_row_is_data(header, expected_row_count):
    Path("log.csv").write_text("user,item\nann,a\nbob,b\n")
    summary = segmill.command("import", "log.csv", out="data", header=header, quiet=True)
    assert summary["rows"]["used"] == expected_row_count


@pytest.mark.parametrize(("leading_count", "expected_item_count"), [(True, 3), (False, 4)])
def test_leading_count_keyword_decides_whether_first_field_is_item(leading_count, expected_item_count):
    Path("log.txt").write_text("2 10 11\n2 11 12\n" * 20)
    options = {"format": "baskets", "leading_count": leading_count, "quiet": True}
    assert segmill.command("import", "log.txt", out="data", **options)["items"] == expected_item_count


def test_flags_requiring_value_exclude_switches_and_optional_values():
    flags = set(segmill._native.list_flags_requiring_value("fit plsa"))
    assert {"--topics", "--memory"} <= flags
    assert not {"--subtopics", "--fresh"} & flags


def test_boolean_for_numeric_flag_is_rejected():
    with pytest.raises(ValueError, match="invalid value 'no'"):
        segmill.command("run", "visits.csv", out="out", topics=False)

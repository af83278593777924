"""Files whose first row is data."""

import pytest

from tests.cli.forms import ROWS, comma, csv, xlsx

OPTIONS = "--no-header", "--label=1", "--score=2", "--json"


def bare(**options):
    return csv(**options).partition("\n")[2]


FORMS = {
    "commas": bare(),
    "commas and spaces": bare(separator=", "),
    "tabs": bare(separator="\t", note="a, b; c"),
    "decimal commas": bare(score=comma, separator=";"),
    "numpy.savetxt": bare(label="{:.18e}".format, score="{:.18e}".format, separator=" "),
    "aligned": bare(label="{:3}".format, score="{:8}".format, separator=" "),
    "quoted text": bare(note='"a; b; c | d e f"'),
    "bare text": bare(note="a; b c"),
    "an empty first line": "\n" + bare(),
    "UTF-16": bare().encode("utf-16"),
    "xlsx": xlsx(empty=[], a=ROWS[1:]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_row_counts(form, tpfp_on, any_batch_size):
    result = tpfp_on(FORMS[form], *OPTIONS).json
    assert (result["rows"], result["models"]["2"]["roc_auc"]) == (8, 29 / 32)


def test_rows_keep_their_numbers(tpfp_on):
    assert "p, row 9, column '2': 'x' is not" in tpfp_on(bare() + "1,x\n", *OPTIONS).refusal


def test_the_option_is_suggested_only_where_it_is_absent(tpfp_on):
    assert "--no-header" in tpfp_on(bare(), *OPTIONS[1:]).refusal
    assert "--no-header" in tpfp_on(bare(), "--label=1", "--score=0.5").err
    assert tpfp_on(bare(), "--no-header").refusal.endswith("The columns are '1', '2'.\n")


def test_a_header_is_not_counted_in_silence(tpfp_on):
    outcome = tpfp_on("label,pred\na,a\nb,a\n", "--no-header", "--label=1", "--pred=2")
    assert "row 1, column '1': 'label' looks like a header" in outcome.err

import re

import pytest

from fewpad import DataError
from fewpad.tables import inert, read_table


@pytest.fixture
def table(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv", ["score"])

    return read


@pytest.mark.parametrize(
    "rows",
    [
        '1,a,"open\n2,b,c\n3,d,e\n',
        '1,a,"open\n2,b,"closed by the next"\n',
        '1,a,"open\n2,b,5"\n3,d,e\n',
        '1,a,"open',
        '1,a,"open\n' + "2,b,c\n" * 30_000,
    ],
    ids=range(5),
)
def test_a_stray_quote_drops_no_row(table, rows):
    with pytest.raises(DataError, match="line 3: a quote is not closed"):
        table("score,name,note\n0,z,z\n" + rows)


def test_a_quoted_cell_may_span_lines(table):
    rows = table('score,name,note\r1,a,"one, and\rtwo"\r2,"b" ,5" wide')
    assert [(row.number("score"), row["note"]) for row in rows] == [(1, "one, and\ntwo"), (2, '5" wide')]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["1.451", "0.5"], 1.451),
        (["1.451", "0,5"], 1451),
        (["1,451", "0,125"], 1.451),
        (["1,451", "1,200.5"], 1451),
        (["1.451,5", "0.5"], 1451.5),
        (["1\N{NO-BREAK SPACE}451,5"], 1451.5),
        (["\N{MINUS SIGN}1,5E-03"], -0.0015),
        (["0,451"], 0.451),
    ],
)
def test_a_columns_other_numbers_tell_decimals_from_thousands(table, cells, first):
    assert table("name;score\n" + "".join(f"a;{cell}\n" for cell in cells))[0].number("score") == first


@pytest.mark.parametrize("cells", [["1.451"], ["1,451", "12"], ["1.451", "0.5", "0,5"]])
def test_where_they_cannot_it_is_refused(table, cells):
    with pytest.raises(DataError, match=r"line 2: the score '1.451' is ambiguous"):
        table("name;score\n" + "".join(f"a;{cell}\n" for cell in cells))[0].number("score")


def test_an_accent_far_down_is_read(table):
    assert table("score,name\n" + f"1,{'a' * 100}\n" * 2500 + "2,Perú\n")[-1]["name"] == "Perú"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_names_are_read_as_excel_saved_them(table, encoding):
    for name in ("Männik", "Gonçalves", "Jõgi", "Šmidt", "Ægir", "José", "~{ab~}", "+AGE-", "€5"):
        for count in (1, 50):
            rows = table("file,score,subject\n" + f"up/a.jpg,1,{name}\n" * count + "up/b.jpg,2,1002\n", encoding)
            assert rows[0]["subject"] == name


def test_binary_data_is_not_text(table):
    with pytest.raises(DataError, match="not text"):
        table(bytes(range(256)).decode("latin-1") * 4, "latin-1")


@pytest.mark.parametrize("name", ["=1+1", "a;=1+1;.jpg", 'a; "@SUM(1)', "a\t+1", "a\n-1", " =1", ";;=1"])
def test_no_list_separator_makes_a_formula_of_a_name(name):
    for piece in re.split(r"[;\t\n]", inert(name)):
        assert not piece.lstrip(' "').startswith(("=", "+", "-", "@"))
    assert (inert(name).replace("'", ""), inert(inert(name))) == (name, inert(name))

import sys

from tqdm import tqdm

from fewpad.progress import tracked


def test_quick_work_shows_no_bar(capsys):
    assert list(tracked(range(3), "Counting")) == [0, 1, 2]
    assert capsys.readouterr().err == ""


def test_a_bar_that_a_message_drew_early_is_cleared(capsys):
    for _ in tracked(range(1), "Counting"):
        tqdm.write("during", file=sys.stderr)
    print("after", file=sys.stderr)
    assert {"during", "after"} <= set(capsys.readouterr().err.splitlines())

import re
from dataclasses import replace

import pytest

from fewpad import DocumentVerdict, Verdict, messages
from fewpad.decision.gates import Gates

MISS = {"below_threshold": "The score is below this country's threshold."}


def test_a_narrow_miss_and_every_attack_read_alike():
    verdicts = [Verdict("retry", rule="too_close_to_call", reasons=MISS, review=review) for review in (False, True)]
    verdicts += [
        Verdict("attack", attack=species, rule=rule, reasons={rule: "", "blurred": ""} | MISS)
        for rule, species in (("below_threshold", "screen"), ("grey_copy", "print"), ("composite", "composite"))
    ]
    assert {verdict.to_dict()["message"] for verdict in verdicts} == {messages.NOT_CONFIRMED}


def test_no_message_names_a_score_or_an_attack():
    constants = [value for name, value in vars(messages).items() if name.isupper() and isinstance(value, str)]
    for message in (*constants, *messages.BY_REASON.values()):
        assert not re.search(r"\d|score|threshold|attack|fake|screen|print|copy|pasted|altered", message)


@pytest.mark.parametrize("code", sorted({*Gates.model_fields, "no_card", "unreadable"} & messages.BY_REASON.keys()))
def test_a_flaw_gets_its_remedy_whatever_the_score(code):
    said = {Verdict("retry", rule="poor_photo", reasons={code: ""} | more).message for more in ({}, MISS)}
    assert said == {messages.BY_REASON[code]}


def test_a_code_with_no_wording_gets_a_safe_default():
    verdict = Verdict("retry", rule="new_rule", reasons={"new_code": "The portrait's log-odds are 1.7."})
    assert verdict.message == messages.NOT_CONFIRMED
    assert replace(verdict, outcome="unknown_type").message == messages.OTHER_DOCUMENT


def test_a_doubt_that_no_photo_cures_asks_for_none():
    side = Verdict("retry", rule="new_rule", reasons={"new_code": ""}, review=True)
    document = DocumentVerdict("retry", "north", side.rule, side.reasons, (side,))
    assert side.message == document.to_dict()["message"] == messages.UNDER_REVIEW

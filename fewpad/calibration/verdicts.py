"""Stored verdicts, with the labels that they were given later, as a sample to calibrate on."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError, model_validator

from fewpad.calibration.record import Scored
from fewpad.calibration.target import LabelledScores
from fewpad.classes import SPECIMEN, is_attack, known_class, subject_digest
from fewpad.errors import CalibrationError, DataError
from fewpad.imaging.quality import Framing
from fewpad.results import Outcome


class StoredProvenance(BaseModel):
    basis: str | None
    images: tuple[str, ...]
    framing: Framing | None = Field(alias="kind")


class LabelledVerdict(BaseModel):
    label: str
    subject: str | int | None = Field(None, validation_alias=AliasChoices("subject", "subject_id"))
    outcome: Outcome
    rule: str | None = None
    score: float | None = Field(ge=0, lt=1)
    country: str | None
    provenance: StoredProvenance | None

    @model_validator(mode="before")
    @classmethod
    def _from_table_row(cls, row: Any) -> Any:
        """A table has the provenance's fields as columns, and an empty cell (NaN in pandas) for None."""
        if not isinstance(row, Mapping) or "provenance" in row or "basis" not in row:
            return row
        cells = {key: None if cell == "" or cell != cell else cell for key, cell in row.items()}
        return cells | {"provenance": cells | {"images": str(cells.get("images") or "").split()}}


def labelled_verdicts(rows: Iterable[Mapping[str, Any]], classes: Collection[str]) -> list[LabelledVerdict]:
    """`classes` are those that a label may name beside the standard ones."""
    verdicts = []
    for number, row in enumerate(rows, 1):
        try:
            verdicts.append(verdict := LabelledVerdict.model_validate(row))
            verdict.label = known_class(verdict.label, classes)
        except DataError as error:
            raise CalibrationError(f"Verdict {number}: {error}") from None
        except ValidationError as error:  # its message would quote the row, which is personal data
            fault = error.errors()[0]
            raise CalibrationError(
                f"Verdict {number}: {'.'.join(map(str, fault['loc'])) or 'the row'}: {fault['msg']}. "
                "Each needs the fields of verdict.to_dict() or the columns of `fewpad check --out`, and a label."
            ) from None
    return verdicts


def sample_of(
    verdicts: Iterable[LabelledVerdict], country: str, basis: str, support: Collection[str]
) -> LabelledScores:
    """Keeps only verdicts scored on today's basis. `support` has the digests of the shots' subjects."""
    sample, left_out = LabelledScores(), Counter[str]()
    for number, verdict in enumerate(verdicts, 1):
        subject, provenance = subject_digest(verdict.subject), verdict.provenance
        # A retry for a score just below the threshold counts: another threshold would accept or accuse that photo.
        is_judged = verdict.outcome in ("bona_fide", "attack") or verdict.rule == "too_close_to_call"
        if verdict.score is None or not (provenance and provenance.framing and (is_judged or is_attack(verdict.label))):
            left_out["were not judged"] += 1
        elif provenance.basis != basis:
            is_other = verdict.country != country
            left_out["are of other countries" if is_other else "were scored with other shots, priors or code"] += 1
        elif subject in support or verdict.label == SPECIMEN:
            left_out["are of the support set's subjects, or of a specimen"] += 1
        else:
            scored = Scored(verdict.label, subject, verdict.score, is_stopped=not (is_judged and verdict.score))
            if not sample.add(provenance.images if any(provenance.images) else number, scored, provenance.framing):
                raise CalibrationError(f"Verdict {number}: its photo has another label in an earlier row.")
    sample.remarks += [f"Left out {count} verdicts that {cause}." for cause, count in left_out.items()]
    return sample

"""Where a project stands, as data and as sentences. `status`, the page and the report all show this."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from fewlabel.core.arrays import UNLABELLED
from fewlabel.core.messages import counted, listed
from fewlabel.evaluate.accuracy import accuracy_interval, paired_difference
from fewlabel.picking.herding import pool_coverage
from fewlabel.project.assessment import Assessment
from fewlabel.project.audit import Audit
from fewlabel.project.workspace import Snapshot, Workspace

COVERAGE_ROWS = 5000
MOST_LISTED = 20


def standing(workspace: Workspace, state: Snapshot, assessment: Assessment | None) -> dict[str, Any]:
    labels = Counter(state.class_ids[state.answered("label")].tolist())
    audit_answered = int((state.class_ids[state.audit] != UNLABELLED).sum())
    problems = dict(list(workspace.items.problems().items())[:MOST_LISTED])
    facts: dict[str, Any] = {
        "items": len(state),
        "labelled": labels.total(),
        "classes": {name: labels[class_id] for class_id, name in state.names.items()},
        "waiting": len(state.waiting),
        "later": len(state.answered("later")),
        "unusable": len(state.answered("unusable")),
        "left_out": len(state.problems),
        "problems": dict(zip(workspace.items.ids(problems), problems.values(), strict=True)),
        "inputs": workspace.layout["inputs"],
        "encoder": workspace.database.setting("encoder"),
        "coverage": _coverage(workspace, state),
        "audit": {
            "labelled": audit_answered,
            "open": int(state.usable[state.audit].sum()) - audit_answered,
            "fair": state.audit_is_fair,
        },
        "model": None if assessment is None else _model(workspace, state, assessment),
    }
    return facts | {"findings": findings(facts)}


def _coverage(workspace: Workspace, state: Snapshot) -> float | None:
    vectors = workspace.stored_vectors(len(state))
    if vectors is None or not state.usable.any():
        return None
    labelled, rows = np.flatnonzero(state.training[1] != UNLABELLED), np.flatnonzero(state.usable)
    most = min(COVERAGE_ROWS, max(1_000_000 // max(len(labelled), 1), 300))
    return pool_coverage(vectors[rows[:: -(-len(rows) // most)]], vectors[labelled])


def _model(workspace: Workspace, state: Snapshot, assessment: Assessment) -> dict[str, Any]:
    audit = Audit.of(state, assessment)
    audited, correct = audit.audited, audit.guesses == audit.truth
    measured = audited.any() and state.audit_is_fair
    suspects = [each for each in assessment.suspects if state.class_ids[each[0]] == each[1]]
    gap = assessment.gap if assessment.gap and assessment.gap[0] not in state.answers else None
    return {
        "summary": assessment.summary,
        "current": assessment.labels == state.training_digest,
        "accuracy": asdict(accuracy_interval(*audit.evidence)) if measured else None,
        "unlabelled_changed": float((audit.guesses != audit.plain_guesses).mean()) if len(audited) else 0.0,
        "unlabelled_gain": (
            asdict(paired_difference(correct[audited], (audit.plain_guesses == audit.truth)[audited]))
            if measured
            else None
        ),
        "trend": assessment.trend,
        "changed_by_newer_labels": assessment.changed,
        "gap": gap and {"id": workspace.items.ids([gap[0]])[0], "share": gap[1]},
        "shift": assessment.shift,
        "suspects": [
            {"id": id_, "label": state.names[given], "looks_like": state.names[other]}
            for id_, (_, given, other) in zip(workspace.items.ids(each[0] for each in suspects), suspects, strict=True)
        ],
        "classes": {
            name: {
                "share": float((audit.guesses == class_id).sum() / max(len(audited), 1)),
                "audited": int((audit.truth == class_id).sum()),
                "audited_as": int((audited & (audit.guesses == class_id)).sum()),
                "right": int((correct & (audit.truth == class_id)).sum()),
            }
            for class_id, name in state.names.items()
        },
    }


def findings(facts: dict[str, Any]) -> dict[str, str]:
    """The answers, by question."""
    model = facts["model"]
    if model is None:
        return {"Model": "None yet." + (" Train one." if facts["labelled"] else " Label a few items first.")}
    said = {
        "Model": model["summary"] + ("." if model["current"] else ". The labels have changed since."),
        "Accuracy": _accuracy(model, facts["audit"]),
        "Unlabelled items": _help(model),
        "More labels": {
            "too early": "Too early to say.",
            "improving": "Still improving.",
            "levelled off": "Levelled off: as many labels again will probably add little.",
        }[model["trend"]],
    }
    if (changed := model["changed_by_newer_labels"]) is not None:
        said["More labels"] += f" The newer half of the labels changed {changed:.0%} of the predictions."
    if gap := model["gap"]:
        said["Warning"] = f"About {gap['share']:.0%} of the items, around id {gap['id']}, have no label near them."
    if model["shift"]:
        said["Source of the labels"] = model["shift"]
    if suspects := model["suspects"]:
        examples = (f"id {each['id']} ({each['label']}, looks like {each['looks_like']})" for each in suspects)
        said["Labels to check"] = listed(examples, 3) + f" (`status --json` lists all {len(suspects):,})" * (
            len(suspects) > 3
        )
    return said


def _accuracy(model: dict[str, Any], audit: dict[str, int]) -> str:
    if not audit["fair"]:
        return "Not known: the audit misses items added since it was drawn. `pick --audit` draws from those first."
    if model["accuracy"] is None:
        return (
            "Not known: picked items are not a fair sample. An audit of random items tells; "
            "draw one with `pick --audit -n 50`, or on the labelling page."
        )
    said = "{estimate:.1%} (95% interval {low:.1%} to {high:.1%})".format(**model["accuracy"])
    said += f", from {counted(audit['labelled'], 'audit item')}."
    if audit["open"]:
        said += f" {audit['open']:,} more await a label; leaving out the hard ones would flatter the model."
    return said


def _help(model: dict[str, Any]) -> str:
    gain = model["unlabelled_gain"]
    changed = f"{model['unlabelled_changed']:.0%} of the predictions differ from a plain model of the labels alone."
    if gain is None or model["unlabelled_changed"] == 0:
        return changed + (" An audit would tell which is right." if model["unlabelled_changed"] else "")
    verdict = "They helped" if gain["low"] > 0 else "They hurt" if gain["high"] < 0 else "No clear difference"
    points = "{:+.1f} points (95% interval {:+.1f} to {:+.1f})".format(*(100 * value for value in gain.values()))
    return f"{verdict}: {points} on the audit, against a plain model of the labels alone."

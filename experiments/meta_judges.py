"""Can a small embedded model serve as Meta-Judge?

Each candidate is tested on the bundled reason pairs. None of its thresholds is fitted on them:
a similarity's comes from other pairs, made of the bundled rationales and their `kind`.
"""

import json
import random
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score, roc_curve
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from rubric_opt.core.endpoint import Endpoint
from rubric_opt.data.reason_pairs import read_reason_pairs
from rubric_opt.data.rows import read_rows
from rubric_opt.models.client import Client
from rubric_opt.releases.workspace import BUNDLED
from rubric_opt.roles.meta_judge import MetaJudge

RESULTS = Path(__file__).parent / "results" / "meta_judges.json"
PAIRS = read_reason_pairs(BUNDLED / "datasets/reason_pairs.jsonl")
PEOPLE, JUDGE = [p.human_reason for p in PAIRS], [p.judge_reason for p in PAIRS]


def run(kind, name, *texts):
    batch = AutoTokenizer.from_pretrained(name)(*texts, padding=True, return_tensors="pt")
    model = kind.from_pretrained(name)
    with torch.inference_mode():
        return model(**batch), batch, model.config


def cosine(name, left, right):
    output, batch, _ = run(AutoModel, name, left + right)
    vectors = (output.last_hidden_state * batch["attention_mask"][..., None]).sum(1)
    return torch.cosine_similarity(*vectors.chunk(2)).numpy()


def cross_encoded(name, left, right):
    return run(AutoModelForSequenceClassification, name, left, right)[0].logits[:, 0].numpy()


def similarity(score, name):
    rows = [row.values for row in read_rows(BUNDLED / "datasets/specificity.jsonl")]
    fails = [row for row in rows if row.get("rationale")]
    random.Random(0).shuffle(fails)
    left, right = fails[::2], fails[1::2]
    same = [a["kind"] == b["kind"] for a, b in zip(left, right, strict=True)]
    texts = ([row["rationale"] for row in side] for side in (left, right))
    false, true, thresholds = roc_curve(same, score(name, *texts))
    return score(name, PEOPLE, JUDGE), thresholds[(true - false).argmax()]


def entailment(name):
    """Whether either reason more likely than not entails the other."""
    output, _, config = run(
        AutoModelForSequenceClassification, name, PEOPLE + JUDGE, JUDGE + PEOPLE
    )
    chances = output.logits.softmax(-1)[:, config.label2id["entailment"]]
    return torch.maximum(*chances.chunk(2)).numpy(), 0.5


def chat(name):
    requests = MetaJudge(Endpoint(model=f"local/{name}")).check_requests(PAIRS)
    return np.array([reply.probabilities[0] for reply in Client().ask(requests)]), 0.5


CANDIDATES = {
    "sentence-transformers/all-MiniLM-L6-v2": lambda name: similarity(cosine, name),
    "sentence-transformers/all-mpnet-base-v2": lambda name: similarity(cosine, name),
    "cross-encoder/stsb-roberta-base": lambda name: similarity(cross_encoded, name),
    "cross-encoder/nli-deberta-v3-small": entailment,
    "facebook/bart-large-mnli": entailment,
    Endpoint().name: chat,
}

if __name__ == "__main__":
    truth = np.array([pair.same for pair in PAIRS])
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name, candidate in CANDIDATES.items():
        if name not in results:
            scores, threshold = candidate(name)
            accuracy = float(((scores >= threshold) == truth).mean())
            results[name] = {"accuracy": accuracy, "auc": round(roc_auc_score(truth, scores), 3)}
            RESULTS.write_text(json.dumps(results, indent=2) + "\n")
        print(name, results[name], flush=True)

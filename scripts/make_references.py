"""Records what Hugging Face's libraries make of real code, for the tests in internal/model/reference_test.go.

usage: make_references.py OUT
"""

import argparse
import json
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from make_fixtures import CODEGEN_ADDED, END, QWEN_PATTERN, set_splitting
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
GPT2 = "openai-community/gpt2"
PYTHON = Path(sysconfig.get_path("stdlib"))
GO = Path(subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()) / "src"
BYTES_PER_LANGUAGE = 2_600_000
# Their tests are full of text in other scripts, combining marks and odd white space.
UNICODE_FILES = ["unicode/letter_test.go", "strings/strings_test.go", "html/entity.go", "regexp/find_test.go"]
LOGIT_FILES = [PYTHON / "argparse.py", PYTHON / "http/client.py", GO / "bufio/bufio.go", GO / "net/url/url.go"]
LOGIT_TOKENS = 512


def read_corpus() -> list[str]:
    """Returns over 5 MB of the standard libraries of Python and Go."""
    texts = [(GO / name).read_text("utf-8") for name in UNICODE_FILES]
    for paths in (PYTHON.glob("*.py"), (GO / "net").rglob("*.go")):
        size = 0
        for path in sorted(paths):
            if size < BYTES_PER_LANGUAGE:
                texts.append(path.read_text("utf-8"))
                size += len(texts[-1])
    return [*texts, texts[-1].replace("\n", "\r\n"), f"cafe\u0301 A\u030a {END} x'\u017f \u00a0\u2003 1\u00b2\u2167"]


def published(name: str) -> Tokenizer:
    return Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))


def codegen() -> Tokenizer:
    tokenizer = published(GPT2)
    tokenizer.add_tokens(CODEGEN_ADDED)
    return tokenizer


def trained(family: str, corpus: list[str]) -> Tokenizer:
    """Returns a tokenizer with the steps of Qwen2 or Llama 3, and a vocabulary learned from a part of the corpus."""
    tokenizer = Tokenizer(models.BPE(ignore_merges=family == "llama3"))
    if family == "qwen2":
        set_splitting(tokenizer, family)
    else:
        split = pre_tokenizers.Split(Regex(QWEN_PATTERN.replace(r"|\p{N}|", r"|\p{N}{1,3}|")), "isolated")
        to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=[END], initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(corpus[::2], trainer)
    return tokenizer


def save_tokens(tokenizer: Tokenizer, corpus: list[str], folder: Path) -> None:
    """Saves the tokenizer in a minimal checkpoint, so that it goes through the converter, beside the corpus's ids."""
    config = transformers.GPT2Config(vocab_size=51200, n_embd=2, n_head=1, n_layer=1, n_positions=2)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    tokenizer.encode_special_tokens = True
    (folder / "ids.json").write_text(json.dumps([encoding.ids for encoding in tokenizer.encode_batch(corpus)]))


def save_logits(name: str, path: Path) -> None:
    """Runs the model in float32 on the middle of each file. Log-probabilities lose nothing that matters as float16."""
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    whole = [published(name).encode(file.read_text("utf-8")).ids for file in LOGIT_FILES]
    tokens = torch.tensor([ids[len(ids) // 2 :][:LOGIT_TOKENS] for ids in whole])
    logits = torch.stack([model(row[None]).logits[0].log_softmax(-1).half() for row in tokens])
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({"tokens": tokens.float(), "logits": logits}, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    corpus = read_corpus()
    save_tokens(published(SMOLLM2), corpus, out / "tokens/smollm2")
    save_tokens(codegen(), corpus, out / "tokens/codegen")
    for family in ("qwen2", "llama3"):
        save_tokens(trained(family, corpus), corpus, out / "tokens" / family)
    for name in (SMOLLM2, GPT2):
        save_logits(name, out / "logits" / name)
    (out / "corpus.json").write_text(json.dumps(corpus))


if __name__ == "__main__":
    main()

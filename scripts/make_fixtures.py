"""Writes small random checkpoints in their real layouts, with what transformers computes from them.

usage: make_fixtures.py internal/model/modeltest/testdata
"""

import argparse
import inspect
import json
import shutil
import textwrap
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    models,
    normalizers,
    pre_tokenizers,
    trainers,
)

END = "<|endoftext|>"
OUTPUTS = 640
REFERENCE_TOKENS = 40
QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_MARKERS = ["<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>", "<|fim_pad|>", "<|repo_name|>", "<|file_sep|>"]
CODEGEN_ADDED = [" " * n for n in range(31, 1, -1)] + ["\t" * n for n in range(9, 1, -1)]
TEXT = (
    "def total(self, items):\n    if not items:\n        return  0  # it's <|endoftext|>\n\n"
    "\t\t\tname = 'cafe\u0301 \u5b57 \U0001f642'\r\n" + " " * 40 + "return 1234.5 * len(items)\n"
)

CONFIGS: dict[str, dict[str, Any]] = {
    "llama": {
        "hidden_size": 96,
        "intermediate_size": 128,
        "num_hidden_layers": 3,
        "num_attention_heads": 3,
        "num_key_value_heads": 1,
        "max_position_embeddings": 2048,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e5},
        "tie_word_embeddings": True,
    },
    "qwen2": {
        "hidden_size": 128,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 2048,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
        "tie_word_embeddings": False,
    },
    "codegen": {"n_embd": 128, "n_inner": 64, "n_layer": 2, "n_head": 8, "rotary_dim": 8, "n_positions": 2048},
    "gpt2": {"n_embd": 64, "n_inner": 96, "n_layer": 2, "n_head": 2, "n_positions": 1024},
}
PRECISIONS = {"llama": torch.bfloat16, "qwen2": torch.bfloat16, "codegen": torch.float16, "gpt2": torch.float32}


def set_splitting(tokenizer: Tokenizer, family: str) -> None:
    """Gives the tokenizer the normaliser and the pre-tokenizer of a family of models."""
    steps: list[Any] = [pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=family != "qwen2")]
    if family == "llama":
        steps.insert(0, pre_tokenizers.Digits(individual_digits=True))
    if family == "qwen2":
        steps.insert(0, pre_tokenizers.Split(Regex(QWEN_PATTERN), "isolated"))
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps) if len(steps) > 1 else steps[0]


def train_tokenizer(family: str) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    set_splitting(tokenizer, family)
    trainer = trainers.BpeTrainer(
        vocab_size={"llama": OUTPUTS, "gpt2": OUTPUTS - 1}.get(family, OUTPUTS - 50),
        special_tokens=[END] if family == "llama" else [],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([inspect.getsource(m) for m in (argparse, inspect, shutil, textwrap)], trainer)
    tokenizer.add_special_tokens([END])
    added = {"codegen": CODEGEN_ADDED, "qwen2": QWEN_MARKERS}.get(family, [])
    tokenizer.add_tokens([AddedToken(text, special=False) for text in added])
    tokenizer.encode_special_tokens = True
    return tokenizer


def save_tokenizer(tokenizer: Tokenizer, family: str, folder: Path) -> None:
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": END}))
    if family != "codegen":
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        return
    tokenizer.model.save(str(folder))  # the older layout: vocab.json and merges.txt
    added = {text: tokenizer.token_to_id(text) for text in [END, *CODEGEN_ADDED]}
    (folder / "added_tokens.json").write_text(json.dumps(added))


def random_model(family: str, end: int) -> Any:
    """Norms and biases are random too, or a mistake in them would stay hidden."""
    settings = {"vocab_size": OUTPUTS, "bos_token_id": end, "eos_token_id": end, **CONFIGS[family]}
    config = transformers.AutoConfig.for_model(family, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    for name, values in model.named_parameters():
        is_gain = values.dim() == 1 and name.endswith("weight")
        values.copy_((torch.randn_like(values) * (0.1 if values.dim() > 1 else 0.2) + is_gain).to(PRECISIONS[family]))
    return model


def save_model(model: Any, family: str, folder: Path) -> None:
    model.to(PRECISIONS[family])
    if family != "codegen":
        model.save_pretrained(folder, max_shard_size="400KB" if family == "qwen2" else "1GB")
        (folder / "generation_config.json").unlink()
        return
    model.config.save_pretrained(folder)
    weights = model.state_dict()
    weights["transformer.h.0.attn.causal_mask"] = torch.ones(1, 1, 8, 8, dtype=torch.bool).tril()
    weights["transformer.h.1.attn.bias"] = torch.ones(1, 1, 8, 8, dtype=torch.uint8).tril()
    weights["transformer.h.1.attn.masked_bias"] = torch.tensor(-1e4)
    torch.save(weights, folder / "pytorch_model.bin")


def save_reference(model: Any, ids: list[int], folder: Path) -> None:
    hidden: list[Any] = []

    def keep(_block: Any, _inputs: Any, output: Any) -> None:
        hidden.append((output[0] if isinstance(output, tuple) else output)[0])

    for block in model.model.layers if hasattr(model, "model") else model.transformer.h:
        block.register_forward_hook(keep)
    result = model(torch.tensor([ids[:REFERENCE_TOKENS]]), output_attentions=True)
    to_first = [attention[0, :, :, 0].T for attention in result.attentions]
    tensors = {"logits": result.logits[0], "hidden": torch.stack(hidden), "to_first": torch.stack(to_first)}
    save_file({name: values.contiguous() for name, values in tensors.items()}, folder / "reference.safetensors")
    (folder / "reference.json").write_text(json.dumps({"text": TEXT, "tokens": ids}))


def save_views(folder: Path) -> None:
    """Saves views of one storage, in both of PyTorch's formats. Its values are multiples of the least half."""
    base = (torch.arange(-6, 6) * 2.0**-24).to(torch.float16).reshape(3, 4)
    views = {"whole": base, "transposed": base.T, "row": base[1], "mask": torch.ones(1, 1, 2, 2, dtype=torch.bool)}
    folder.mkdir(exist_ok=True)
    torch.save(views, folder / "archive.bin")
    torch.save(views, folder / "legacy.bin", _use_new_zipfile_serialization=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    torch.set_grad_enabled(False)
    save_views(out / "views")
    for family in CONFIGS:
        torch.manual_seed(0)
        folder = out / family
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        tokenizer = train_tokenizer(family)
        save_tokenizer(tokenizer, family, folder)
        model = random_model(family, tokenizer.token_to_id(END))
        save_reference(model, tokenizer.encode(TEXT).ids, folder)
        save_model(model, family, folder)


if __name__ == "__main__":
    main()

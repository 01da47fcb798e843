"""The openai package against a server that holds examples/inventory. Usage: openai_test.py URL"""

import pathlib
import sys

import openai

prompt = pathlib.Path("examples/inventory/restock.py").read_text().rstrip("\n")
client = openai.OpenAI(base_url=sys.argv[1] + "/v1", api_key="unused", max_retries=0)

assert "inventory" in [model.id for model in client.models.list()]
plain = client.completions.create(model="inventory", prompt=prompt, suffix="\n").choices[0].text
assert plain.startswith("count_unreserved_units"), plain
events = client.completions.create(model="any", prompt=prompt, suffix="\n", stream=True)
assert "".join(event.choices[0].text for event in events) == plain
try:
    client.completions.create(model="any", prompt=prompt, top_p=7)
    raise AssertionError("top_p=7 was accepted")
except openai.BadRequestError as error:
    assert error.type == "invalid_request_error", error
print("openai:", plain)

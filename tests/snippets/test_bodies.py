import pytest
from msgspec import UNSET

from specseek.snippets import example_request, signature
from support.operations import load_operation, taking

TEXT = {"type": "string"}
JSON = "application/json"


def load(schema, media_type=JSON, description="", more=None, **content):
    body = taking(schema, media_type, **content)["requestBody"] | {"description": description}
    return load_operation({"requestBody": body, **(more or {})}, path="/things/stop-words", method="put")


@pytest.mark.parametrize(
    ("schema", "media_type", "description", "body"),
    [
        (TEXT, JSON, "The account ID of the user.", "ACCOUNT_ID"),
        ({"type": "array", "items": TEXT}, JSON, "List of image digests to archive", ["IMAGE_DIGESTS"]),
        ({"type": "array", "items": TEXT}, JSON, "", ["STOP_WORDS"]),
        ({}, JSON, "An array of tags.", ["TAGS"]),
        ({}, JSON, "A list of rule objects.", [{}]),
        ({}, JSON, 'For example:\n```json\n{"size": 3}\n```', {"size": 3}),
        ({}, JSON, "", {}),
        ({}, "image/png", "The logo.", "FILE CONTENT"),
        ({}, "multipart/form-data", "", {"file": "FILE CONTENT"}),
        (TEXT, "text/plain", "Request body to render", "TEXT"),
        (TEXT, "text/csv", "", "CSV_TEXT"),
    ],
)
def test_a_body_without_fields_follows_its_description_and_media_type(schema, media_type, description, body):
    assert example_request(*load(schema, media_type, description)).body == body


@pytest.mark.parametrize(
    "more",
    [
        {"x-codeSamples": [{"lang": "sh", "source": 'curl -X PUT URL \\\n  --data-binary \'[\n  "the", "of"\n]\''}]},
        {"x-codeSamples": [{"lang": "sh", "source": 'curl URL -d "[\\"the\\", \\"of\\"]"'}]},
        {"description": 'The answer:\n{"ok": true}\nExample request:\n```json\n["the", "of"]\n```'},
    ],
)
def test_a_body_without_fields_follows_the_specs_samples(more):
    assert example_request(*load({}, more=more)).body == ["the", "of"]


def test_a_sample_that_breaks_the_schema_is_not_sent():
    more = {"x-codeSamples": [{"lang": "sh", "source": "curl URL -d '{\"a\": 1}'"}]}
    assert example_request(*load({"type": "integer"}, more=more)).body == 1


@pytest.mark.parametrize(
    ("media_type", "example", "body"),
    [
        ("text/plain", {"text": "Hello"}, "Hello"),
        ("application/yaml", {"a": {"b": 1}}, '{"a":{"b":1}}'),
        ("text/plain", "rule\n" * 60, "rule\n" * 60),
    ],
)
def test_the_example_of_a_text_is_sent_as_text(media_type, example, body):
    assert example_request(*load(TEXT, media_type, example=example)).body == body


def test_an_empty_example_means_no_body():
    assert example_request(*load_operation({"requestBody": {"content": {"text/plain": {"example": ""}}}})).body is UNSET


def test_the_signature_says_what_a_body_without_fields_is():
    assert signature(*load(TEXT, JSON, "The user's account ID.")).startswith(
        "body: string /* The user's account ID */\n"
    )

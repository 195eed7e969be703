"""Random schemas that some value fits, and random values that mostly fit none."""

from hypothesis import strategies as st

from support.diffs import record

TEXT = {"type": "string"}
PATTERNS = [
    r"^[a-z]{3}-\d+$",
    r"^arn:aws(-[a-z]+)?:iam::\d{12}:role/[\w+=,.@-]+$",
    r"^[\p{L}\p{N}_]+$",
    r"^(?:[A-Z0-9](?:[A-Z0-9][- ]?)*[A-Z0-9])?$",
    r"^(?=.*[A-Z])(?=.*\d)(?=.*[^\w]).+$",
    r"^(?<year>\d{4})-[^a-z\s]+$",
    r"^[\u4e00-\u9fa5]+$",
    r"^(?!aws:)\p{Lu}\.[\]|(]+?\x41{2,}$",
]

junk = st.recursive(
    st.none() | st.booleans() | st.integers(-50, 50) | st.floats(-9, 9) | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abcz"), inner, max_size=3),
    max_leaves=5,
)
scalars = st.one_of(
    st.builds(lambda n, more: {"type": "string", "minLength": n, "maxLength": n + more}, *[st.integers(0, 30)] * 2),
    st.builds(
        lambda p, n: {"type": "string", "pattern": p, "minLength": n}, st.sampled_from(PATTERNS), st.integers(0, 50)
    ),
    st.sampled_from(["date", "date-time", "time", "email", "uuid", "uri", "ipv4", "ipv6", "duration"]).map(
        lambda f: {**TEXT, "format": f}
    ),
    st.builds(
        lambda low, step: {"type": "integer", "exclusiveMinimum": low, "maximum": low + step, "multipleOf": step},
        st.integers(-99, 99),
        st.integers(1, 9),
    ),
    st.integers(-5, 5).map(lambda low: {"type": "number", "exclusiveMinimum": low, "exclusiveMaximum": low + 0.5}),
    st.sampled_from([{"type": "boolean"}, {"enum": [None, "", 3]}, {"const": "x"}, {"type": ["null", "integer"]}, {}]),
    st.sampled_from([TEXT, {"type": "integer"}, {"enum": [1, 2, 3]}]).map(
        lambda items: {"type": "array", "items": items, "minItems": 3, "uniqueItems": True}
    ),
)


def composed(inner):
    def tagged(options):
        return [record(["kind", "a"], kind={"const": n}, a=option) for n, option in enumerate(options)]

    several = st.lists(inner, min_size=1, max_size=3)
    shapes = st.one_of(
        st.builds(lambda items, n: {"type": "array", "items": items, "minItems": n}, inner, st.integers(0, 2)),
        st.builds(
            lambda fields, n, closed: record(list(fields)[:n], **fields) | {"additionalProperties": not closed},
            st.dictionaries(st.sampled_from("abc"), inner),
            st.integers(0, 3),
            st.booleans(),
        ),
        inner.map(lambda value: {"type": "object", "additionalProperties": value, "minProperties": 2}),
        st.builds(lambda a, b: {"allOf": [record(["a"], a=a), record(["b"], b=b)]}, inner, inner),
        several.map(lambda items: {"type": "array", "prefixItems": items, "minItems": len(items)}),
        several.map(lambda options: {"anyOf": options}),
        several.map(lambda options: {"oneOf": tagged(options)}),
        inner.map(lambda a: record(a=a, b=TEXT) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
    )
    return st.builds(lambda shape, example: shape | {"examples": [example]}, shapes | inner, junk)


schemas_of_all_kinds = st.recursive(scalars, composed, max_leaves=6)

"""Whatever a script passes, it gets a request on the API's own origin or an error with a name."""

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from specseek.errors import SpecseekError

WORDS = "name path id limit ids filter filter[min] where theme Cookie Content-Type X-Trace photo more lines metadata"
WORDS += " $bytes filename content type region tenant multipart/form-data text/plain application/json { } / % .. ? #"
TEXT = st.sampled_from(WORDS.split()) | st.text(max_size=6)
VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
TABLE = st.dictionaries(TEXT, VALUE, max_size=2)
PARTS = {"params": TABLE, "query": TABLE | TEXT, "headers": TABLE, "cookies": TABLE, "body": VALUE}


def test_no_call_crashes_or_leaves_the_origin(shop_with, shop_index, api):
    desks = [
        shop_with(f'writes = "allow"\ndestructive = "allow"\n{more}')
        for more in ("", "check = false", "pin.tenant = 1")
    ]

    @settings(max_examples=400)
    @given(st.sampled_from(desks), st.sampled_from(shop_index.routes("shop")), st.lists(TEXT, max_size=2), st.data())
    def attempt(desk, route, pieces, data):
        filled = route[1].replace("{id}", "1").replace("{name}", "".join(pieces)).replace("{path}", "/".join(pieces))
        keys = data.draw(st.sets(st.sampled_from(list(PARTS)), max_size=2))
        call = {key: data.draw(PARTS[key]) for key in sorted(keys)}
        try:
            prepared = desk.prepare(route[0], data.draw(st.sampled_from([filled, route[1]])), **call)
        except SpecseekError:
            return
        msgspec.json.encode(desk.gateway.redactor().request(prepared))
        assert desk.run(desk.sending(prepared)).ok
        assert api.seen[-1].path == "/v1" + prepared.path

    attempt()
    assert len(api.seen) > 50

"""What depends on a locale or a time zone gives Chromium's value, or an error that says what to use."""

import json
import random
import subprocess
import sys

import pytest

from support.browser import chromium

LOCALES = "en-US en en-GB en-CA zh-CN zh sv-SE ja ko de-DE fr es ru pt-BR tr en-IN".split()  # noqa: SIM905
DATES = ["2024-03-09T16:30:05Z", "1999-12-31T00:00:00Z", "0987-07-04T12:01:02Z", "nonsense"]
DATE_TEXTS = [
    *("2024-01-02", "2024-01", "2024-01-02T03:04", "2024-01-02 03:04:05.678", "2024-01-02T03:04:05+08:00", "2024/1/2"),
    *("2024-1-2", "Jan 2, 2024 3:04 PM", "Tue, 02 Jan 2024 03:04:05 GMT", "2024-01-02 03:04:05 -0500", "1/2/2024 EST"),
]
NUMBERS = ["1234567.891", "1.005", "-0.0001", "0", "-0", "999.9996", "1e21", "1.5e-7", "NaN", "-1/0", "2n ** 70n"]

SUPPORTED = [
    *(
        f"new Date('{date}').toLocale{part}String({arguments})"
        for date in DATES
        for part in ("", "Date", "Time")
        for arguments in ("", "'en-CA', {timeZone: '+08:00'}", "'en-GB', {timeZone: 'UTC'}", "['zh-CN']", "'sv-SE'")
    ),
    *(
        f"({number}).toLocaleString({arguments})"
        for number in NUMBERS
        for arguments in ("", "'zh-CN', {minimumFractionDigits: 2, maximumFractionDigits: 2}")
    ),
    *(f"[+new Date('{text}'), Date.parse('{text}')]" for text in DATE_TEXTS),
    *(f"new Date('{date}').{name}()" for date in DATES for name in ("toString", "toDateString", "toTimeString")),
    *(f"new Date('{DATES[0]}').get{name}()" for name in ("Hours", "Date", "Day", "Year", "TimezoneOffset")),
    *(f"new Date(0).set{call}" for call in ("Hours(0, 0, 0, 0)", "Date(31)", "Month(5)", "FullYear(2000)", "Year(99)")),
    "new Date('2024-01-01T02:00Z').toLocaleDateString('en-CA', {timeZone: '-03:30'})",
    "[+new Date(2024, 0, 31), +new Date(99, 11, 1, 5), +new Date(new Date(5)), +new Date(null)]",
    "[1234.5, null, new Date(0), [5678], 'a'].toLocaleString('en-GB')",
    "new Float64Array([1234.5]).toLocaleString(undefined, {maximumFractionDigits: 0, useGrouping: false})",
    "['b', 'A', 'a', 'B', 'é', 'e', 'F', '_x', '10', '9', 'Møller', 'Müller'].sort((a, b) => a.localeCompare(b))",
    "['v10', 'v9', 'V1.10', 'v1.2', 'v01'].sort((a, b) => a.localeCompare(b, undefined, {numeric: true}))",
    "['Zoë', '🚀 b', '张', '🚀 a', 'Яна', 'йод', 'иск'].sort((a, b) => a.localeCompare(b))",
    "['Résumé'.localeCompare('resume', 'en', {sensitivity: 'base'}), 'a'.localeCompare('B', 'zh-CN')]",
    "['I'.toLocaleLowerCase(), 'ß'.toLocaleUpperCase('de')]",
    "['https://h:443/a/./b/../中 文?q=a b#é', 'http://h:8080/a/b/..'].map((url) => new URL(url).href)",
]
REFUSED = {
    "new Date(0).toLocaleDateString('en-CA', {timeZone: 'Asia/Shanghai'})": '{timeZone: "+08:00"}',
    "new Date(0).toLocaleString('en-US', {month: 'long'})": "toISOString",
    "[new Date(0)].toLocaleString('de-DE')": "toISOString",
    "(1).toLocaleString('en-US', {style: 'currency', currency: 'USD'})": "toFixed",
    "1234n.toLocaleString('de-DE')": "toFixed",
    "'张'.localeCompare('李', 'zh-CN')": "a < b",
    "'张'.localeCompare('李')": "a < b",
    "'ä'.localeCompare('z', 'sv')": "a < b",
    "'I'.toLocaleLowerCase('tr')": "toLowerCase",
}

IN_THE_ENGINE = """
import os, sys, time
from specseek.sandbox.worker import Engine
os.environ["TZ"] = "CST-8"  # as on Windows, where the engine has the machine's zone
if hasattr(time, "tzset"):
    time.tzset()
Engine().serve(sys.stdin.buffer, sys.stdout.buffer, 128 << 20, 60)
"""


def script_of(expressions):
    attempts = ",\n".join(f"() => {expression}" for expression in expressions)
    attempt = "(attempt) => { try { return JSON.stringify(attempt()) } catch (error) { return `!${error}` } }"
    return f"return [{attempts}].map({attempt})"


def in_the_sandbox(expressions):
    run = {"version": 2, "code": script_of(expressions), "seed": "01" * 16, "log_chars": 0, "apis": "", "recipes": ""}
    event = json.dumps({"now": 0, "elapsed": 0, "run": run | {"globals": []}})
    done = subprocess.run([sys.executable, "-c", IN_THE_ENGINE], input=event.encode(), capture_output=True, check=True)
    return dict(zip(expressions, json.loads(done.stdout)["end"]["value"], strict=True))


@pytest.fixture(scope="module")
def in_chromium():
    with chromium() as browser:
        page = browser.new_context(locale="en-US", timezone_id="UTC").new_page()
        yield lambda codes: dict(zip(codes, page.evaluate(f"() => {{ {script_of(codes)} }}"), strict=True))


def test_common_uses_give_the_browsers_value_whatever_the_machines_zone(in_chromium):
    assert in_the_sandbox(SUPPORTED) == in_chromium(SUPPORTED)


def test_the_rest_says_what_to_use():
    for code, said in in_the_sandbox(REFUSED).items():
        assert said.startswith("!RangeError") and REFUSED[code] in said, code


def test_no_value_differs_from_the_browsers(in_chromium):
    draw = random.Random(1)
    alphabets = [
        "aAbB019 -_.",
        "eéÉèêëEsßoøœ\u0301",
        "".join(map(chr, range(0x250))),
        "a1~$张李一，（、🚀😀✅’'иЙйёеςσάア",
    ]
    options = ["{}", "{numeric: true}", "{sensitivity: 'base'}", "{sensitivity: 'accent', numeric: true}"]
    codes = []
    for _ in range(4000):
        alphabet, locale = draw.choice(alphabets), draw.choice(["en"] * 30 + LOCALES)
        start, *ends = ("".join(draw.choices(alphabet, k=draw.randrange(4))) for _ in range(3))
        a, b = (json.dumps(start + end) for end in ends)
        codes.append(f"{a}.localeCompare({b}, '{locale}', {draw.choice(options)})")
    for locale in LOCALES * 20:
        number, digits = round(draw.uniform(-1, 1) * 10 ** draw.randrange(9), draw.randrange(6)), draw.randrange(5)
        codes.append(f"({number}).toLocaleString('{locale}', {{maximumFractionDigits: {digits}}})")
        codes.append(f"new Date({draw.randrange(2**41)}).toLocaleString('{locale}')")
    given = {code: value for code, value in in_the_sandbox(codes).items() if "no locale data" not in value}
    assert len(given) > len(codes) / 2 and given == in_chromium(list(given))

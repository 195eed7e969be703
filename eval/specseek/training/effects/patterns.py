"""Patterns for titles and names in Chinese and English, each with the effect that it implies."""

from typing import Literal, NamedTuple

from specseek.index import Says


class Pattern(NamedTuple):
    """Each text lists alternatives, separated by `|`. `SLOTS` says what each letter in braces stands for."""

    weight: int
    says: str | Says  # the slot whose verb decides the effect, or the effect itself
    chinese: str
    english: str
    names: str
    shown: Literal["any part", "both", "path"] = "any part"  # both: the title and the name


# The kinds in words.tsv that fill each slot. `{x}` is any noun, and `{y}` is an English noun in Chinese text.
# In English, `{vs}` and `{vd}` are the forms with -s and -ed.
SLOTS = {
    "v": ("action", "change", "destruction", "removal"),
    "w": ("action", "change"),
    "a": ("action", "destruction"),  # a verb that is also a business noun: 退款详情, refundDetail
    "b": ("action",),
    "c": ("change", "removal"),  # a verb that takes any object: 更新状态, clearLogs
    "r": ("reading",),
    "l": ("listing",),
    "h": ("listing", "report"),
    "p": ("aspect",),
    "o": ("report", "aspect"),
    "n": ("thing",),
    "m": ("thing",),
    "q": ("quality",),
    "t": ("twofold",),  # as often a noun as a verb
}
PATTERNS = (
    Pattern(
        22,
        "v",
        "{v}{x}|{v}{n}|{v}{n}|{n}{v}|{x}{v}|{v}|{v}|{v}{q}{n}|{v}到{n}|"
        "{n}-{v}|{m}{v}{n}|{v}{m}{n}|{m}{n}{v}|{v}{n}接口|{n}{v}操作|{v}{m}的{x}",
        "{v} a {x}|{vs} the {x}|{v} {n}|{v} {x}|{vs} a {n} of a {m}|{v} all {ns}|{v}|{n}: {v}|{n} - {v}|"
        "This endpoint {vs} a {x}|Use this method to {v} the {x}|Allows a {m} to {v} a {n}|{vs} the {n} and returns it",
        "{v}|{v}|{v} {n}|{v} {x}|{v} {x}|{v} {m} {n}|{v} {b} {n}|{n} {v}|"
        "do {v}|{v} all|{v} {ns}|{n} . {v}|{x} . {v}|{m} {v} {n}",
    ),
    Pattern(
        8,
        "v",
        "批量{v}{n}|{n}批量{v}|根据id{v}{x}|通过{m}编号{v}{n}|"
        "一键{v}|手动{v}{n}|强制{v}{x}|{n}重新{v}|立即{v}|{v}所有{n}|"
        "{n}管理-{v}|【{m}】{v}{n}|{v}{n}（{m}端）|将{n}{v}|给{m}{v}{n}|"
        "{v}{n}并返回结果|{v}已{b}的{n}|定时{v}{n}|{v}当前{n}",
        "Manually {v} a {x}|{v} {ns} in bulk|{v} a {n} by its id|Force {v} a {n}|{v} the {bd} {ns}|[{m}] {v} a {n}",
        "batch {v}|auto {v}|{v} to {n}|{v} {q} {ns}|{v} batch|{v} by ids|{v} {n} by id|"
        "force {v}|{v} by {m} id|manual {v} {n}|{v} {bd} {ns}|{v} one",
    ),
    Pattern(
        12,
        "c",
        "{c}{n}{o}|{c}{n}{p}|{c}{p}|{n}{p}{c}|{c}{b}{o}|{n}{o}{c}|"
        "根据id{c}{n}{p}|{c}{x}{p}|{c}{x}|{c}{n}|{c}{b}{n}|{c}{b}{p}",
        "{c} the {p} of a {n}|{cs} a {n}'s {o}|{c} the {b} {o}|{c} {n} {p}",
        "{c} {p}|{c} {n} {p}|{c} {n} {o}|{c} {b} {o}|{c} {p} by id|{n} {c} {p}|{c} {b}|{c} {b} {n}|{c} {x}|{c} {x} {o}",
    ),
    # Long objects, which may contain read verbs, and subjects or other words before the verb.
    Pattern(
        8,
        "v",
        "{v}{n}{p}|{v}{p}{n}|{v}{r}{p}|{v}{n}{r}{p}|{v}{m}{n}{p}|{v}{x}{n}{p}|{v}{y}{n}|{v}{m}{x}{n}|{y}{v}{n}|{m}{v}{x}{n}|{m}{v}{n}的{p}|"
        "向{m}{v}{n}{p}|{v}{n}到{m}{o}中|在{m}中{v}{n}|{m}{x}{n}{v}|{v}{n}{x}",
        "{x}-{v} a {n}|{q} {v} a {n}|{x} {v} the {n}|Will {v} all {ns}|{v} a {n} by {x} or {r} {p}|{v} a {r} {p}|"
        "{v} the {n} {p} of a {m}",
        "{v} {r} {p}|{v} {n} {p}|{q} {v} {n}|{x} {v} {n}|{v} {n} {x}|{v} . {n}|{v} {x} {n}",
    ),
    Pattern(
        3,
        "c",
        "{m}{c}{n}{o}|{m}{c}自己的{p}|{m}{c}{n}{b}{p}|{c}{x}{n}{o}|{c}{y}{o}|{c}{r}{o}",
        "{c} the {x} {n} {o}|{cs} a {r} {o}",
        "{c} {n} {o}|{m} {c} {p}|{c} {r} {o}",
    ),
    Pattern(
        1, Says.WRITE, "配置{n}{p}|配置{m}的{n}|{m}设置{n}|{m}配置{n}{p}", "Configure {n} {p}", "config {n}|set {n} {p}"
    ),
    Pattern(
        5,
        Says.READ,
        "{r}{m}{x}{n}{o}|{r}{y}{n}|{m}{r}{n}{p}|{r}{n}{v}{x}{h}|{y}{n}{l}|{m}{x}{n}{r}|{r}{v}{n}的{o}|{r}{n}{x}",
        "{r} the {x} {n} {o} of a {m}|{x}: {r} a {n}|Will {r} all {ns}|{r} {ns} that a {m} may {v}",
        "{r} {x} {n} {o}|{m} {r} {n}|{r} . {n}|{r} {n} {x}|{r} {v} {n} {o}",
    ),
    Pattern(2, "c", "{c}{n}{l}中的{m}|从{n}{l}{c}{m}|{c}{n}{l}", "{c} a {m} in the {n} list", "{c} {n} {l}|{c} {m}"),
    Pattern(
        2,
        "w",
        "{w}或{b}{n}|{w}/取消{w}|{n}{w}或{b}|{w}并{b}|校验并{w}{n}|查询并{w}{n}",
        "{w} or {b} a {n}|{ws} and {bs} the {x}|Find and {w} a {n}",
        "{w} or {b}|{w} and {b}|check and {w}|{w} {n}",
    ),
    Pattern(
        2,
        Says.WRITE,
        "取消{b}|确认{b}|发起{b}|{n}申请{b}|{b}{n}成功",
        "Confirm the {b}",
        "cancel {b}|confirm {b}|re {b}|un {b}|{n} {b}",
    ),
    Pattern(
        14,
        Says.READ,
        "{r}{x}|{r}{n}{h}|{x}{r}|根据{m}id{r}{n}|通过id{r}|{r}{n}{p}|"
        "{n}-{r}|{r}所有{n}|{r}{m}下的{n}|{n}{p}{r}|{x}{l}|{r}",
        "{r} a {x}|{rs} the {x}|{r} {ns}|{r} the {p} of a {n}|{r} {n} {h}|This endpoint {rs} all {ns}|{n}: {r}",
        "{r}|{r} {x}|{r} {n} by {m} id|{r} {n} {h}|{n} {r}|{n} . {r}|{r} all|{r} {n} {p}|{x} {l}|{l}|{r} by id",
    ),
    Pattern(
        10,
        Says.READ,
        "{r}{v}{o}|{r}{n}{v}{h}|{r}已{v}的{n}|{r}待{a}{n}|{n}{a}{o}{r}|"
        "{r}可{v}的{n}|{r}{a}的{n}|{n}{a}查询|{r}{n}是否已{v}",
        "{r} the {v} {o} of a {n}|{rs} {vd} {ns}|{r} {ns} to {v}|{rs} whether a {n} can be {vd}|{r} a {n} {a}",
        "{r} {v} {o}|{r} {vd} {ns}|{r} {n} {v} {h}|{r} {a} {n}|{v} {o} . {r}|{r} can {v}|{r} wait {a}|{a} query",
    ),
    Pattern(
        16,
        Says.NOTHING,
        "{a}{h}|{a}{h}|{n}{a}{h}|{a}{p}|{n}{a}{p}|{a}{n}{l}|{a}单{h}|我的{a}{h}|"
        "{n}管理-{a}{h}|{a}{p}{h}|{n}设置{h}|{x}{a}{h}|{n}{v}{l}|{n}{b}{a}{h}",
        "{a} {h}|{n} {a} {h}|{h} of {vd} {ns}|{n} {a} {p}|The {a} {o} of a {n}|{a} {h} by {n}|{a} {o} for a {n}",
        "{a} {h}|{a} {h}|{n} {a} {h}|{h}|{a} {p}|{n} {a} {p}|{a} {n} {l}|my {a} {h}|{a} {o} {l}",
    ),
    Pattern(
        7,
        Says.NOTHING,
        "已{v}{n}|待{a}{n}|未{a}的{n}|可{v}{n}{l}|我{a}的{n}|{a}中的{n}|"
        "是否可以{v}|{n}是否已{v}|待{a}{h}|已{v}{n}{l}|最近{v}的{n}|"
        "待{a}数量|{q}{v}{n}数|新增{n}趋势|{n}能否{v}|是否允许{v}|"
        "{n}{v}页面|跳转到{v}页|{b}可用的{n}|即将{b}的{n}|需要{v}的{n}",
        "{vd} {ns}|Recently {vd} {ns}|{ns} waiting to be {vd}|"
        "Whether a {n} is {vd}|{ns} that you can {v}|All {vd} {ns}",
        "{vd} {ns}|{vd} {l}|wait {a} {l}|can {v}|is {vd}|pending {a} {ns}|my {vd}|has {vd}|to {v} page|last {v} time",
    ),
    Pattern(
        20,
        Says.NOTHING,
        "{x}{h}|{y}{o}|{m}{x}{n}{h}|{n}{h}|{n}{p}|{m}{n}|{m}{n}|{n}|{n}|"
        "{q}{n}|{q}{n}|{m}{n}{o}|{h}|{n}{q}{p}|{m}下的{n}|单个{n}|按{m}分组的{n}|"
        "{n}设置|{q}{a}{o}|{m}{a}的{n}",
        "{x} {h}|{ns}|All {ns} of a {m}|{n} {p}|A single {x}|{n} by id|{q} {xs}|{ns} by {m}|{q} {ns}|{x}",
        "{h}|{x} {h}|{n} {p}|{ns}|{q} {ns}|{q}|{n} by id|{q} {n}|{m} {ns}|index|{n} . {o}|{p}|{x}|{xs}|{x} {ns}|{n}",
    ),
    Pattern(
        3,
        Says.NOTHING,
        "{t}{h}|{n}的{t}|{q}{t}",
        "{ts} since a {p}|{ts} of a {n}|{ts} for {ns}|{ts} by {p}|{q} {ts}|{n} {ts}|{ts}|{ts} in a {p}",
        "{ts}|{n} {ts}|{q} {ts}|{ts} by {n}",
    ),
    # A title with no action word only names the resource that is read.
    Pattern(6, Says.NOTHING, "{x}|{x}|{n}{x}|{x}{n}|{x}{p}", "{x}|{n} {x}|{x} {n}", "{x}|{n} {x}|{x} {n}"),
    # A word that ends in -s and has no object is a plural, even if it is far more often a verb.
    Pattern(
        4,
        Says.NOTHING,
        "{n}的{w}{h}",
        "{ws} since {q} {p}|{ws} since a {x}|{ws} of a {n}|{ws} per {p}|{ws} between two {ps}|"
        "{ws} during a {x}|{ws} made by a {n}",
        "{ws}|{n} {ws}|{q} {ws}|{ws} since {p}",
    ),
    # A verb before a state word such as "allowed" asks about the action, unless the verb sets that state.
    Pattern(
        3,
        Says.NOTHING,
        "{n}{a}是否允许|是否需要{a}|是否支持{a}{n}",
        "Whether {n} {as} are allowed|If a {a} is possible|Is a {a} required|Whether {q} {as} are enabled",
        "{a} allowed|{n} {a} allowed|{n} {q} {a} allowed|{a} enabled|{n} {a} enabled|{a} possible|{a} permitted|"
        "{n} {a} required|{q} {a} needed|{a} supported|{n} {a} available",
    ),
    Pattern(
        1,
        Says.WRITE,
        "设置{n}是否启用|修改{n}是否允许{b}",
        "Set whether a {n} is enabled|Change if {bs} are allowed",
        "set enabled|set {n} enabled|update {b} allowed|change {n} available|toggle {b} required",
    ),
    # A title that clearly reads outweighs a verb inside a name.
    Pattern(
        3,
        Says.READ,
        "{r}{q}{n}是否可以{b}|{r}{n}的{b}{p}",
        "Returns if {q} {n} {bs} are {bd}|Returns whether a {n} has {q} {bs}|Returns true if the {x} is {bd}|"
        "{rs} the {q} {b} {p} of a {n}|{r} {q} {bs}",
        "{n} {q} {b} {p}|{q} {b} {x}|{n} {b} {x}|{n} {q} {bs}|{x} {b} {q}",
        shown="both",
    ),
    Pattern(
        3,
        Says.READ,
        "查询{x}|获取{n}{b}{p}",
        "Get {x}|Get {t}|Get {n} {t}|Get {t} {n}|List {ts}|Get the {p} of a {b} {n}|Check for {ts}|Retrieve a {x}",
        "{xs} one|{ts} one|{t} {ns} all|{x} and {n}|{t} {x}|{n} {t}|{t} check|get {n} {t}",
        shown="both",
    ),
    # With no name and no title, a plural in a path is a collection, as in /merge-requests.
    Pattern(3, Says.NOTHING, "", "", "{t} {xs}|{t} {xs}|{p} . {t} {xs}|{t} {os}", shown="path"),
    Pattern(
        2,
        Says.READ,
        "通过{m}{p}{r}{n}{o}|通过{y}{r}{n}|根据{m}{p}{r}{n}|通过{x}{r}{n}的{p}|{b}{n}的{r}",
        "{r} a {n} by {m} {p}",
        "{r} by {p}|{r} {n} by {m} {p}",
    ),
    Pattern(
        2, "v", "通过{m}{p}{v}{n}|根据{m}{p}{v}{y}|根据{x}{v}{n}", "{v} a {n} by {m} {p}", "{v} by {p}|{v} {n} by {p}"
    ),
    # One part could be a read or a write, and the other part decides.
    Pattern(
        4,
        Says.NOTHING,
        "{n}{b}{h}|{b}{h}|已{b}的{n}|{b}{o}",
        "{h} of the {n}'s {b}|{bd} {ns}|The {o} of a {b}",
        "{b}|{b} {n}|{n} {b}|{b} {ns}",
        shown="both",
    ),
    Pattern(2, Says.READ, "{r}{n}{b}{o}|{r}{b}{n}", "{r} the {o} of a {b}|{rs} a {b}", "{b}|{n} {b}", shown="both"),
    Pattern(2, Says.NOTHING, "{b}{n}|{n}{b}", "{b} {ns}|{n} {b}", "{b} {n} {l}|{bd} {ns}|{b} {h}", shown="both"),
    Pattern(2, Says.READ, "{b}{n}|{n}{b}", "{b} {ns}|{n} {b}", "get {b} {ns}|list {b} {n}|{b} {n} . get", shown="both"),
    Pattern(
        2,
        Says.READ,
        "执行{n}查询|生成{n}{h}预览",
        "Runs the {x} {h}|Execute a {x} query|Performs a {n} search|{xs} a {n} and returns its {o}|{x} to {x} for {ns}|"
        "Allows a {m} to {r} {ns}|Use this call to {r} a {n}|Generate a {x} {h}|{bs} the {x} {h}",
        "get {x} {h}|{ns} . list|{ns} . read|{r} {ns}|query|{n} . {r}",
        shown="both",
    ),
    Pattern(3, "v", "{v}{n}|{n}{v}", "{v} a {n}|{vs} the {n}", "{n}|{x}|{n} {x}|{x} {n}|{p}|to {x}", shown="both"),
    Pattern(1, "v", "获取新的{n}", "Get a new {n}|Returns a new {x}", "{v} {n}", shown="both"),
    Pattern(
        2,
        Says.READ,
        "{r}{n}",
        "Get a {x}|{r} a {n}|{r} the {x}",
        "{x} {r} {n}|{t} {r} {x}|{x} {t} {p}|{t} {p}",
        shown="both",
    ),
    Pattern(1, "v", "{n}|{n}管理|{n}接口", "{n}|{ns}|{n} API", "{v} {n}|{n} . {v}", shown="both"),
)

"""`wds select` against DuckDB, which gets the same values through `wds table`."""

import random
import subprocess

import duckdb
import pytest
import view_data
from support import WDS, keys, run, wds

# Each term, and the column that stands for it.
NUMBERS = {
    "json.score": "score",
    "json.n": "n",
    "json.mixed": "mixed",
    "cls": "cls",
    "width(jpg)": "w",
    "json.a.b": "b",
}
TEXTS = {"txt": "txt", "json.word": "word", "key": "key"}
TRUTHS = {"json.flag": "flag"}
VALUES = {
    "n": lambda generator: generator.choice([None, -3, 0, 1, 2, 7, 100]),
    "mixed": lambda generator: generator.choice([None, 1, 2, 2.5, -0.5, 7.0]),
    "word": lambda generator: generator.choice([None, "", "a", "A", "cat", "a cat", "7", "né_e", "50%"]),
    "flag": lambda generator: generator.choice([None, True, False]),
    "a": lambda generator: generator.choice([None, {}, {"b": None}, {"b": 3}, {"b": 4}]),
}


class Maker:
    """Terms are written as {0}, so that each side can fill in its own names."""

    def __init__(self, seed):
        self.pick, self.terms = random.Random(seed).choice, [*NUMBERS, *TEXTS, *TRUTHS]

    def term(self, among):
        return f"{{{self.terms.index(self.pick(list(among)))}}}"

    def fill(self, forms, depth):
        """The letters after a $ stand for a number, a text and a condition."""
        first, *rest = self.pick(forms).split("$")
        makers = {"n": self.number, "t": self.text, "c": self.condition}
        return "(" + first + "".join(makers[part[0]](depth - 1) + part[1:] for part in rest) + ")"

    def number(self, depth):
        if depth <= 0 or self.pick([True, False]):
            return self.pick([self.term(NUMBERS)] * 3 + [self.pick(["0", "1", "2", "2.5", "7", "30", "1e1"])])
        forms = "$n + $n; $n - $n; $n * $n; $n / 4; $n % 3; - $n; abs($n); floor($n); ceil($n); length($t)"
        forms += "; round($n / 4, 1); round(0.05 + $n / 1, 1)"
        forms += "; coalesce($n, $n); nullif($n, $n); greatest($n, $n); least($n, $n); CASE WHEN $c THEN $n END"
        return self.fill(forms.split("; "), depth)

    def text(self, depth):
        if depth <= 0 or self.pick([True, False]):
            return self.pick([self.term(TEXTS)] * 3 + [self.pick(["''", "'a'", "'a cat'", "'Z'", "'é'"])])
        forms = (
            "lower($t); upper($t); trim($t); $t || $t; coalesce($t, $t); replace($t, 'a', $t); split_part($t, ' ', 2)"
        )
        return self.fill(forms.split("; "), depth)

    def condition(self, depth):
        if depth <= 0:
            return self.pick([self.term(TRUTHS), self.term(TRUTHS), "NULL::BOOLEAN", "TRUE"])
        forms = "$c AND $c; $c OR $c; NOT $c; $c IS NOT TRUE; $c IS FALSE; $n IS NULL; $t IS NOT NULL; $c = $c"
        forms += "; $n < $n; $n <= $n; $n = $n; $n <> $n; $n != $n; $n > $n; $t < $t; $t = $t; $t >= $t"
        forms += "; $n BETWEEN $n AND $n; $n NOT IN ($n, $n); $n IN (1, 2, NULL); $t IN ('a', $t)"
        forms += "; $t LIKE '%a%'; $t NOT LIKE '_'; $t ILIKE '%LOGO%'; $t LIKE '%!%' ESCAPE '!'; $t LIKE $t"
        forms += "; $n IS DISTINCT FROM $n; contains($t, $t); starts_with($t, $t); regexp_matches($t, '^a|[0-9]{{2}}')"
        return self.fill(forms.split("; "), depth)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expressions")
    view_data.write(folder, **VALUES)
    columns = [f"--column={name}={term}" for term, name in (NUMBERS | TEXTS | TRUTHS).items() if name != "key"]
    for ending in "parquet", "csv", "jsonl":
        wds("table", "all.json", "-o", f"all.{ending}", *columns, cwd=folder)
    return folder


def test_random_conditions_select_what_duckdb_does(folder):
    names, sizes = NUMBERS | TEXTS | TRUTHS, set()
    for seed in range(400):
        condition = Maker(seed).condition(1 + seed % 4)
        query = f"SELECT key FROM '{folder}/all.parquet' WHERE {condition.format(*names.values())} ORDER BY number"
        expected = [key for (key,) in duckdb.sql(query).fetchall()]
        ours = condition.format(*names)
        done = run(
            WDS, "select", "all.json", "-o", f"{seed}.json", "--where", ours, cwd=folder, status=int(not expected)
        )
        if expected:
            assert keys(folder / f"{seed}.json") == expected, ours
        else:
            assert "none of the 150 samples is selected" in done.errors, ours
        sizes.add(len(expected))
    assert len(sizes) > 60


def test_every_format_of_table_holds_the_same_values(folder):
    sources = [f"'{folder}/all.parquet'", f"read_json('{folder}/all.jsonl')"]
    sources.append(f"read_csv('{folder}/all.csv', allow_quoted_nulls=false)")
    parquet, *others = (duckdb.sql(f"FROM {source}").fetchall() for source in sources)
    assert len(parquet) == 150
    assert others == [parquet, parquet]


@pytest.mark.parametrize(
    ("condition", "says"),
    [
        ("jsn.score > 5", "cls, jpg, json, txt"),
        ("json.scor > 5", "score"),
        ("json.a.c IS NULL", "b"),
        ("score > 5", "json.width"),
        ("width(txt) > 5", "txt"),
        ("txt > 5", "TRY_CAST"),
        ("txt != 0", "TRY_CAST"),
        ("txt NOT IN (1, 2)", "TRY_CAST"),
        ("json.a != 'b'", "list_contains"),
        ("4 < json.score < 6", "BETWEEN"),
        ("json.score >", "SQL"),
        ("sum(cls) > 1", "DuckDB"),
        ("(" * 500 + "1" + ")" * 500, "SQL"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_an_error_that_says_what_there_is(folder, condition, says):
    done = subprocess.run(
        [WDS, "select", "all.json", "-o", "bad.json", "--where", condition], cwd=folder, capture_output=True
    )
    assert done.returncode in (1, 2)
    assert says in done.stderr.decode()
    assert list(folder.glob("bad*")) == []

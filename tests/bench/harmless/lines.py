"""Real CI lines, each with a small project whose jobs need memory side by side."""

from dataclasses import dataclass


@dataclass
class Line:
    command: str  # plain words, so that it can also run without a shell
    files: dict[str, str]
    clean: str = "true"  # a shell command that makes the next run do all the work again


def numbered(count: int, name: str, text: str) -> dict[str, str]:
    return {name.replace("@", str(i)): text.replace("@", str(i)) for i in range(count)}


CXX = numbered(
    4,
    "part@.cc",
    """#include <map>
    #include <string>
    #include <unordered_map>
    #include <vector>
    std::map<std::string, std::unordered_map<int, std::vector<std::string>>> rows@;
    int part@() { return rows@["a"][@].size(); }
    """,
)
PARTS = " ".join(CXX)
MAKEFILE = f"all: {PARTS.replace('.cc', '.o')}\n"
CMAKE = f"""cmake_minimum_required(VERSION 3.18)
project(parts CXX)
add_library(parts MODULE {PARTS})
install(TARGETS parts DESTINATION .)
"""
TEXTS = numbered(4, "text@.txt", "".join(f"line {i * i} of text @\n" for i in range(60000)))

JEST = """test('sorts @', () => {
    const rows = Array.from({ length: 4e5 }, (_, i) => ({ key: String((i * 7919) % 1e5) }));
    expect(new Set(rows.map(row => row.key)).size).toBe(1e5);
});
"""
PYTEST = """def test_counts_@():
    rows = [{"key": str(i % 1000)} for i in range(400_000)]
    assert len({row["key"] for row in rows}) == 1000
"""
GO = """package part@
import "testing"
func TestCounts(t *testing.T) {
    rows := map[int][]byte{}
    for i := 0; i < 400000; i++ { rows[i] = make([]byte, 200) }
    if len(rows) != 400000 { t.Fail() }
}
"""
JAVA = """public class Part@Test extends junit.framework.TestCase {
    public void testCounts() {
        java.util.Map<Integer, byte[]> rows = new java.util.HashMap<>();
        for (int i = 0; i < 200000; i++) rows.put(i, new byte[200]);
        assertEquals(200000, rows.size());
    }
}
"""
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>example</groupId><artifactId>parts</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies>
<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version></plugin></plugins></build>
</project>
"""
RUST = "use std::collections::BTreeMap;\n" + "".join(
    f"pub fn f{i}(m: &mut BTreeMap<[u8; {i}], String>) {{ m.insert([0; {i}], String::new()); }}\n"
    for i in range(1, 9)
)
PYPROJECT = """[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "parts"
version = "1"
"""

LINES = {
    "jest": Line(
        "npm test",
        {"package.json": '{"scripts": {"test": "jest -w 3 --no-cache"}, "jest": {"transform": {}}}'}
        | numbered(3, "part@.test.js", JEST),
    ),
    "pytest-xdist": Line("pytest -q -n 4", numbered(4, "test_part@.py", PYTEST)),
    "go-test": Line(
        "go test -p 4 -count=1 ./...",
        {"go.mod": "module example/parts\ngo 1.19\n"} | numbered(4, "part@/part_test.go", GO),
    ),
    "surefire": Line(
        "mvn -B -q -DforkCount=3 test", {"pom.xml": POM} | numbered(3, "src/test/java/Part@Test.java", JAVA)
    ),
    "pip-cmake": Line(
        "pip install -q --disable-pip-version-check --no-build-isolation --no-deps --target site .",
        CXX | {"pyproject.toml": PYPROJECT, "CMakeLists.txt": CMAKE},
        "rm -rf site",
    ),
    "cargo": Line(
        "cargo build --offline -j 4",
        {"Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["part*"]\n'}
        | numbered(4, "part@/Cargo.toml", '[package]\nname = "part@"\nedition = "2021"\n')
        | numbered(4, "part@/src/lib.rs", RUST),
        "rm -rf target",
    ),
    "parallel": Line(f"parallel --will-cite -j 4 xz -9 -k -f ::: {' '.join(TEXTS)}", TEXTS),
    "xargs": Line("xargs -a list -P 4 -n 1 xz -9 -k -f", TEXTS | {"list": "\n".join(TEXTS)}),
    "make": Line("make -s -B -j 4", CXX | {"Makefile": MAKEFILE}),
    "ninja": Line(
        "ninja --quiet -j 4",
        CXX
        | {
            "build.ninja": "rule cxx\n  command = g++ -c $in -o $out\n"
            + "".join(f"build {name}.o: cxx {name}\n" for name in CXX)
        },
        "rm -f *.o",
    ),
    "sccache": Line(
        "make -s -B -j 4",
        CXX | {"Makefile": f"{MAKEFILE}%.o: %.cc\n\tSCCACHE_RECACHE=1 sccache g++ -c $< -o $@\n"},
        "sccache --stop-server",
    ),
}

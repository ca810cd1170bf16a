"""The speed benchmark. Run it on an idle machine; it takes about 20 minutes on two cores.

python benchmarks/speed/run.py [WORD ...]    # only the jobs whose names hold a word
"""

import sys

import commands
import scale
from comparisons import COMPARISONS
from timing import measure_seconds


def main(words):
    def is_selected(name):
        return not words or any(word in name for word in words)

    print("| Job | Peer | Ours, s | Peer, s | Ratio | Target |\n|---|---|--:|--:|--:|--:|")
    for name in filter(is_selected, COMPARISONS):
        comparison = COMPARISONS[name]()
        ours, peer = measure_seconds(comparison.ours), min(map(measure_seconds, comparison.peers))
        ratio = f"{peer / ours:.1f}" + " (missed)" * (peer / ours < (comparison.target or 0))
        print(
            f"| {name} | {comparison.peer} | {ours:.3g} | {peer:.3g} | "
            f"{ratio} | {comparison.target or ''} |",
            flush=True,
        )
    for name, check in (scale.CHECKS | commands.CHECKS).items():
        for line in check() if is_selected(name) else ():
            print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

"""What the measurements share: their command line, and tables in Markdown."""

import argparse
import statistics

from benchmarks.contenders import CONTENDERS


def parser(description, workloads, contenders):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("names", nargs="*", default=workloads, help="workloads, or groups of them")
    made.add_argument("--run", nargs="+", default=contenders, choices=CONTENDERS, metavar="WHO")
    return made


def figure(number):
    """Three significant digits or more, with no exponent."""
    if number is None:
        return "-"
    return f"{number:,.{2 if number < 10 else 1 if number < 100 else 0}f}"


class Table:
    """Prints each row as soon as it is known."""

    def __init__(self, headings):
        self.widths = [max(len(heading), 9) for heading in headings]
        self.rows = []
        self.show("", headings)
        self.show("---", ["---:"] * len(headings))

    def show(self, name, cells):
        padded = [cell.rjust(width) for cell, width in zip(cells, self.widths)]
        print(f"| {name:18} | {' | '.join(padded)} |", flush=True)

    def add(self, name, numbers):
        self.rows.append(numbers)
        self.show(name, map(figure, numbers))

    def add_means(self, skipped):
        """The geometric mean of each column after the first `skipped`."""
        columns = [[n for n in column if n is not None] for column in zip(*self.rows)][skipped:]
        means = [statistics.geometric_mean(column) if column else None for column in columns]
        self.show("geometric mean", [""] * skipped + [figure(mean) for mean in means])

"""Repeat the two papers' experiments, plot them into docs/figures, and print their results.

python scripts/papers.py [rates] [million] [spectra] [labels] [--runs 5]
"""

import argparse

from experiments import edge_labels, usvt_rates


def main():
    experiments = {
        "rates": lambda: usvt_rates.plot_convergence_rates(options.runs),
        "million": usvt_rates.plot_large_graph_errors,
        "spectra": usvt_rates.print_spectra,
        "labels": edge_labels.plot_label_experiments,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("experiments", nargs="*", choices=list(experiments))
    parser.add_argument("--runs", type=int, default=5, help="graphs for each point of `rates`")
    options = parser.parse_args()
    for name in options.experiments or experiments:
        experiments[name]()


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Print docs/settings.md, from the one place where defaults are written."""

from eigenvox import settings as groups
from eigenvox.options import options_of, spell

SECTIONS = {
    "The run": [groups.RunSettings],
    "A system's design and data": [groups.DesignSettings],
    "Front end": [groups.FeatureSettings, groups.SpeechOnlySettings],
    "UBM and statistics": [groups.UbmTrainingSettings, groups.StatsSettings],
    "I-vectors": [groups.DictionarySettings, groups.EncodingSettings, groups.BackendSettings],
    "JFA": [groups.JfaTrainingSettings, groups.JfaSettings],
    "Embeddings from elsewhere": [groups.EmbeddingSettings, groups.ExtractorSettings, groups.NetworkSettings],
    "Scores": [groups.ScoreSettings],
}
INTRODUCTION = """# Settings

Each is a line of a conf file, `num_gauss=512`, and an option, `--num-gauss 512`. All but those of the run can
differ between [systems](experiments.md#conf-files). The defaults hold where the conf says nothing. This page
is generated from `steps/eigenvox/settings.py`."""


def page():
    lines, seen = [INTRODUCTION], set()
    for title, members in SECTIONS.items():
        lines += ["", f"## {title}", "", "| setting | default | meaning |", "|---|---|---|"]
        for option in (option for group in members for option in options_of(group) if option.name not in seen):
            seen.add(option.name)
            default = spell(option.default) and f"`{spell(option.default)}`"
            choices = f" ({', '.join(option.choices)})" if option.choices and option.kind is not bool else ""
            lines.append(f"| `{option.name}` | {default} | {option.help.replace('<', '&lt;')}{choices} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(page(), end="")

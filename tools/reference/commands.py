"""Commands, flags and their variables, from the click declarations."""

import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator

import click

from hushtally.aggregator.commands import root as aggregator
from hushtally.simulations.commands import root as simulations
from tools.reference.page import Page, code, descriptions, markdown

_PROGRAMS = {"hushtally": aggregator.command, "hushtally-sim": simulations.command}


def page() -> Page:
    page = Page("Commands", "Each command prints the same with `--help`.")
    for context in _contexts():
        command = context.command
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        page.add(f"{'###' if context.parent else '##'} {context.command_path}", _block(usage))
        for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
            if paragraph.startswith("\b"):
                title, _, lines = paragraph.strip("\b\n").partition("\n")
                page.add(title, _block(textwrap.dedent(lines)))
            else:
                page.add(markdown(paragraph))
        page.table(("Flag", "Default and range", "Meaning"), _flags(context))
        page.add(markdown(command.epilog or ""))
    return page


def variables_page() -> Page:
    described = descriptions("variables")
    page = Page("Environment variables", described["introduction"])
    flags, commands = {}, defaultdict(list)
    for context in _contexts():
        for option in context.command.params:
            if isinstance(option.envvar, str):
                name, path = context.info_name, context.command_path.replace(" ", "-")
                flags[option.envvar] = option.opts[0]
                commands[option.envvar].append(f"[{name}](commands.md#{path})")
    page.table(
        ("Variable", "Flag", "Commands"),
        ((code(name), code(flags[name]), ", ".join(commands[name])) for name in sorted(flags)),
    )
    page.add("## Other variables")
    page.table(
        ("Variable", "Meaning"),
        ((code(*names.split()), meaning) for names, meaning in described["others"].items()),
    )
    return page


def _contexts() -> Iterator[click.Context]:
    def below(context: click.Context) -> Iterator[click.Context]:
        yield context
        if isinstance(group := context.command, click.Group):
            for name in group.list_commands(context):
                if command := group.get_command(context, name):
                    yield from below(click.Context(command, context, name))

    for name, program in _PROGRAMS.items():
        yield from below(click.Context(program, info_name=name))


def _flags(context: click.Context) -> Iterator[tuple[str, str, str]]:
    for option in context.command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            flag, text = record
            meaning, *notes = re.split(r"(?:^|  )\[(?=default|required|[\d.]+<|x[<>])", text)
            facts = "; ".join(note.removesuffix("]").removeprefix("default: ") for note in notes)
            flag, _, choices = flag.partition(" [")
            if choices:
                meaning += f" One of {code(*choices[:-1].split('|'))}." if meaning else ""
            facts = facts.replace("<=", " ≤ ").replace(">=", " ≥ ")
            yield code(flag), markdown(facts), markdown(meaning)


def _block(text: str) -> str:
    return f"```text\n{text}\n```"

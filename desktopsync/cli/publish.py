"""`desktopsync publish`."""

import click

from desktopsync.cli.engine import ask
from desktopsync.cli.follow import DONE, Follower
from desktopsync.cli.terminal import say
from desktopsync.core.messages import msg
from desktopsync.core.status import TaskStatus
from desktopsync.ipc.client import Client
from desktopsync.text import services


@click.command()
@click.argument("name")
@click.option("--message", "-m", default="", metavar="TEXT", help="What the history says of them.")
@click.option("--dry-run", is_flag=True, help="Only list the unpublished edits.")
def publish(name: str, message: str, dry_run: bool) -> int:
    """Commit the edits that you have saved in an account's books, and send them."""
    paths = ask(lambda client: client.unpublished(name))
    if not paths:
        say(msg("There are no unpublished edits on the branch main."))
        return DONE

    def tell(heading: str) -> None:
        say(heading)
        for path in paths:
            say(f"  {path}")

    def start(client: Client) -> list[TaskStatus]:
        tasks = client.publish(name, message)
        tell(msg("Publishing:"))
        return tasks

    if dry_run:
        tell(services.unpublished(len(paths)))
        return DONE
    return ask(Follower(start).follow)

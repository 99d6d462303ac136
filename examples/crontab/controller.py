from pathlib import Path

from apiplane import (
    Client,
    Collection,
    Election,
    Informer,
    add_finalizer,
    find_kind,
    remove_finalizer,
    run_controller,
    set_status,
)

FINALIZER = "stable.example.com/file"
FOLDER = Path("crontabs")
FOLDER.mkdir(exist_ok=True)


async def main(client: Client) -> None:
    """Keep a file in ./crontabs for each CronTab. Of several copies of this, one works."""
    crontabs = Collection(client, await find_kind(client, "stable.example.com/v1", "CronTab"))

    async def reconcile(crontab: dict) -> None:
        meta, spec = crontab["metadata"], crontab["spec"]
        file = FOLDER / meta["uid"]
        if "deletionTimestamp" in meta:
            file.unlink(missing_ok=True)
            await remove_finalizer(crontabs, crontab, FINALIZER)
            return
        # The finalizer comes first, so that no file can outlive its object.
        crontab = await add_finalizer(crontabs, crontab, FINALIZER)
        file.write_text(f"{spec['schedule']} {spec['command']}\n")
        await set_status(crontabs, crontab, file=str(file), observedGeneration=meta["generation"])

    election = Election(client, client.namespace, "crontab-controller")
    await election.run(lambda: Informer(crontabs).reconcile(reconcile))


run_controller(main)

"""MLflow's prompt registry as a mirror of the release files."""

from typing import TYPE_CHECKING

from rubric_opt.core.errors import InputError
from rubric_opt.data.files import locked
from rubric_opt.releases.log import Release, Version, read_log, released_version
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking.store import TrackingError, in_mlflow

if TYPE_CHECKING:
    from rubric_opt.tracking.worker import Store

ALIAS = "production"
_CHECKSUM = "rubric_opt.checksum"


def sync_registry(workspace: Workspace, name: str) -> str | None:
    """Bring the registry up to the criterion's log. Returns a warning if it could not."""
    try:
        if read_log(workspace, name):
            in_mlflow(workspace, _mirror, name)
    except (TrackingError, InputError) as error:
        return (
            f"MLflow's prompt registry is behind: {str(error).rstrip('.')}. It catches up at the "
            f"next run or release, or with `rubric-opt history --criterion {name} --sync`."
        )
    return None


def _mirror(store: "Store", name: str) -> None:
    """Register what is missing, then move the alias. Running it twice changes nothing."""
    client, workspace = store.client, store.workspace
    # Reading the log under the lock keeps a slow mirror from undoing a later one.
    with locked(workspace.state / "locks" / f"{name}.registry"):
        releases = read_log(workspace, name)
        exists = client.get_prompt(name) is not None
        mirrored = _registered(store, name) if exists else {}
        for release in releases:
            if release.action == "promote" and release.checksum not in mirrored:
                store.allow(0)
                try:
                    version = released_version(workspace, name, release)
                except InputError:
                    if release.checksum == releases[-1].checksum:
                        raise
                    continue  # A damaged old version must not hold up the live one.
                assert version is not None
                mirrored[release.checksum] = _register(store, name, release, version)
        store.allow(0)
        if releases[-1].version is not None:
            client.set_prompt_alias(name, ALIAS, mirrored[releases[-1].checksum])
        elif mirrored:
            client.delete_prompt_alias(name, ALIAS)


def _registered(store: "Store", name: str) -> dict[str | None, int]:
    """The registry's number for each version, by checksum; a shared registry numbers its own."""
    found: dict[str | None, int] = {}
    token = None
    while True:
        page = store.client.search_prompt_versions(name, page_token=token)
        found |= {one.tags[_CHECKSUM]: int(one.version) for one in page if _CHECKSUM in one.tags}
        if not (token := page.token):
            return found


def _register(store: "Store", name: str, release: Release, version: Version) -> int:
    spec = version.spec
    tags = {
        _CHECKSUM: release.checksum,
        "version": version.number,
        "identity": spec.identity,
        "model": spec.endpoint.model,
        "pass_mark": spec.rubric.pass_mark,
        "run_id": version.run_id,
        "approver": release.approver,
        "signed_at": release.time.isoformat(),
    }
    prompt = store.client.register_prompt(
        name,
        spec.rubric.text,
        commit_message=f"Version {version.number}, from run {version.run_id[:8]}",
        tags={key: str(value) for key, value in tags.items()},
    )
    return int(prompt.version)

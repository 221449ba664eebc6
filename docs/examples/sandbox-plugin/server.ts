// An OpenCode plugin that puts every command in bubblewrap. A command can write only to the project and a private /tmp.
import { existsSync, realpathSync } from "node:fs"
import { Plugin } from "@opencode/plugin/effect"
import * as Custody from "effect-custody/plugin"

const config = ["opencode.json", "opencode.jsonc", ".opencode"]

const bubblewrap = (project: string, cwd: string): ReadonlyArray<string> =>
  [
    // Ctrl+C and a stop are for the program. If bwrap died of them, it would take the program with it.
    ["env", "--ignore-signal=INT,QUIT,TERM", "bwrap", "--unshare-all", "--share-net", "--cap-drop", "ALL"],
    ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
    ["/tmp", "/run/user"].filter(existsSync).flatMap((folder) => ["--tmpfs", folder]),
    ["--bind", project, project, "--chdir", cwd],
    config.flatMap((name) => ["--ro-bind-try", `${project}/${name}`, `${project}/${name}`]),
    Custody.privateFolders().flatMap((folder) => ["--tmpfs", folder]),
    ["--", "env", "--default-signal=INT,QUIT,TERM"],
  ].flat()

export default Plugin.define({
  id: "sandbox",
  effect: (ctx) =>
    Custody.wrap(ctx, (argv, { cwd }) => [
      ...bubblewrap(realpathSync(ctx.location.directory), realpathSync(cwd)),
      ...argv,
    ]),
})

// An OpenCode V2 plugin with one tool, which runs a script in bubblewrap: no network, and the project read-only.
// oxlint-disable effecttsgo/any-unknown-in-error-context -- the host supplies @opencode/plugin, so it has no types here
import { existsSync, mkdirSync, realpathSync } from "node:fs"
import { join } from "node:path"
import { Plugin } from "@opencode/plugin/effect"
import { Context, Effect, Layer, Schema } from "effect"
import { describeEnding, layer, Shell } from "effect-custody"

const isolation = ["--unshare-all", "--cap-drop", "ALL", "--dev", "/dev", "--tmpfs", "/tmp"]

/** Custody's folders of sockets, through which a script could run commands outside. They need not exist yet. */
const socketFolders = (): ReadonlyArray<string> => {
  const uid = process.getuid?.()
  const runtimes = [process.env.XDG_RUNTIME_DIR ?? "", `/run/user/${uid}`].filter((folder) => existsSync(folder))
  return [
    ...runtimes.map((folder) => join(realpathSync(folder), "effect-custody")),
    `/tmp/effect-custody-${uid}-sockets`,
  ]
}

const bubblewrap = (argv: ReadonlyArray<string>, { cwd }: { readonly cwd: string }): ReadonlyArray<string> => {
  const project = realpathSync(cwd)
  const sockets = socketFolders().filter((folder) => join(folder, "/").startsWith(join(project, "/")))
  for (const folder of sockets) mkdirSync(folder, { recursive: true, mode: 0o700 })
  const covers = sockets.flatMap((folder) => ["--tmpfs", folder])
  const mounts = ["/usr", "/bin", "/lib", "/lib64", project].flatMap((path) => ["--ro-bind-try", path, path])
  return ["bwrap", ...isolation, ...mounts, ...covers, "--chdir", project, "--", ...argv]
}

export default Plugin.define({
  id: "sandbox",
  effect: (ctx) =>
    Effect.gen(function* () {
      // Built in the plugin's scope, so that unloading the plugin stops whatever is running.
      const services = yield* Layer.build(
        layer({ cwd: ctx.location.directory, inheritEnv: ["PATH"], wrap: bubblewrap }),
      )
      const shell = Context.get(services, Shell)

      yield* ctx.tool.transform((tools) =>
        tools.add({
          name: "sandbox",
          description: "Run a bash script with no network, and with the project read-only.",
          input: Schema.Struct({ script: Schema.String }),
          options: { codemode: false },
          // Interrupting the session interrupts this effect, which stops the script and all that it started.
          execute: ({ script }, { sessionID, agent }) =>
            Effect.gen(function* () {
              // The user's `shell` rules do not reach a plugin's tool. This one answers to rules for `sandbox`.
              yield* ctx.permission.assert({ action: "sandbox", resources: [script], sessionID, agent })
              const result = yield* Effect.orDie(shell.run(script, { owner: sessionID, timeout: "2 minutes" }))
              return { content: `The script ${describeEnding(result)}.\n${result.text}` }
            }),
        }),
      )
    }).pipe(Effect.orDie),
})

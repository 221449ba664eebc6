// An OpenCode V2 plugin with one tool, which runs a script in bubblewrap: no network, and the project read-only.
import { Plugin } from "@opencode/plugin/effect"
import { Context, Effect, Layer, Schema } from "effect"
import { describeEnding, layer, Shell } from "effect-custody"

const bubblewrap = (argv: ReadonlyArray<string>, { cwd }: { readonly cwd: string }): ReadonlyArray<string> => [
  "bwrap",
  "--unshare-all",
  ...["--cap-drop", "ALL", "--dev", "/dev", "--tmpfs", "/tmp"],
  ...["/usr", "/bin", "/lib", "/lib64", cwd].flatMap((path) => ["--ro-bind-try", path, path]),
  ...["--chdir", cwd, "--", ...argv],
]

export default Plugin.define({
  id: "sandbox",
  effect: Effect.fn(function* (ctx) {
    // Built in the plugin's scope, so that unloading the plugin stops whatever is running.
    const services = yield* Layer.build(layer({ cwd: ctx.location.directory, inheritEnv: ["PATH"], wrap: bubblewrap }))
    const shell = Context.get(services, Shell)

    yield* ctx.tool.transform((tools) =>
      tools.add({
        name: "sandbox",
        description: "Run a bash script with no network, and with the project read-only.",
        input: Schema.Struct({ script: Schema.String }),
        options: { codemode: false },
        // Interrupting the session interrupts this effect, which stops the script and all that it started.
        execute: Effect.fn(function* ({ script }, { sessionID, agent }) {
          // The user's `shell` rules do not reach a plugin's tool. This one answers to rules for `sandbox`.
          yield* ctx.permission.assert({ action: "sandbox", resources: [script], sessionID, agent })
          const result = yield* Effect.orDie(shell.run(script, { owner: sessionID, timeout: "2 minutes" }))
          return { content: `The script ${describeEnding(result)}.\n${result.text}` }
        }),
      }),
    )
  }, Effect.orDie),
})

// An OpenCode plugin whose tool starts a server. The server is a terminal of the session, and ends with that session.
// oxlint-disable effecttsgo/any-unknown-in-error-context -- the host supplies @opencode/plugin, so it has no types here
import { Plugin } from "@opencode/plugin/effect"
import { Effect, Schema } from "effect"
import { TerminalManager } from "effect-custody"
import * as Custody from "effect-custody/plugin"

export default Plugin.define({
  id: "dev-server",
  effect: (ctx) =>
    ctx.tool
      .transform((tools) =>
        tools.add({
          name: "dev_server",
          description: "Start a dev server, and return its port once it listens.",
          input: Schema.Struct({ command: Schema.String }),
          options: { codemode: false, permission: "shell" },
          execute: (input, call) =>
            Effect.gen(function* () {
              // The model chose the command, so it goes to the user's rules.
              const { command, options } = yield* Custody.approve(ctx, call, input)
              const terminals = yield* TerminalManager
              const server = yield* terminals.start(command, { ...options, name: "dev" })
              const { port } = yield* server.expect({ port: "any", timeout: "1 minute" })
              // Until the call has succeeded, a failure or an interruption stops the server.
              yield* server.detachOnSuccess
              return { content: `The server listens on port ${port}, as the terminal "dev".` }
            }).pipe(
              Effect.scoped,
              Effect.provide(Custody.layer(ctx, call)),
              Effect.catch(({ message }) => Effect.succeed({ content: `The server did not start. ${message}` })),
            ),
        }),
      )
      .pipe(Effect.asVoid),
})

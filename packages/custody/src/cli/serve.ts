import { resolve } from "node:path"
import { Effect, Stream } from "../effect.ts"
import { Command, Flag } from "effect/cli"
import { runDaemon } from "../remote/server/daemon.ts"
import { serveStreams } from "../remote/server/stdio.ts"
import { complain } from "./exit.ts"
import { text, toggle } from "./flags.ts"
import { signals } from "./hostStreams.ts"

const flags = {
  stdio: toggle("stdio", "Serve one client on stdin and stdout, as at the far end of ssh"),
  // Only a client starts the daemon, so this flag is private.
  daemon: Flag.withHidden(toggle("daemon", "Be the user's daemon")),
  approve: text(
    "approve",
    "PATH",
    "With --stdio: an executable that may be captured, against mistakes only. Repeatable",
  ).pipe(Flag.atLeast(0)),
}

const handler = Effect.fnUntraced(function* ({ stdio, daemon, approve }: Command.Command.Config.Infer<typeof flags>) {
  if (stdio === daemon) return yield* complain("Give --stdio. The daemon starts by itself.", 2)
  if (daemon && approve.length > 0) return yield* complain("The daemon takes each client's own approved list.", 2)
  if (stdio && process.stdin.isTTY) return yield* complain("A terminal would change the bytes. Use ssh -T.", 2)
  const approved = approve.map((path) => resolve(path))
  const serving = daemon
    ? Effect.scoped(runDaemon(() => console.log("ready")))
    : serveStreams({ input: process.stdin, output: process.stdout }, approved)
  // Ctrl+C at a terminal that a client shares with us is for that client. On other signals the jobs get their grace.
  process.on("SIGINT", () => {})
  yield* Effect.raceFirst(
    serving,
    Stream.runHead(signals(daemon ? ["SIGINT", "SIGTERM", "SIGHUP"] : ["SIGTERM", "SIGHUP"])),
  ).pipe(Effect.catch(({ message }) => complain(message, 2)))
  if (stdio) process.stdin.destroy()
})

export const serve = Command.make("serve", flags, handler).pipe(
  Command.withDescription("Run jobs for Remote.layer. They end when their client has gone."),
  Command.withShortDescription("Run jobs for Remote.layer"),
)

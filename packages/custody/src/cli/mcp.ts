import { once } from "node:events"
import { statSync } from "node:fs"
import { resolve } from "node:path"
import { Cause, Duration, Effect, Exit, Fiber, Stream } from "../effect.ts"
import { Argument, Command, Flag } from "effect/cli"
import manifest from "../../../../package.json" with { type: "json" }
import { hostedLayer, longestKeepMs } from "../agent/hosting.ts"
import { serveMcp } from "../hosts/mcp/index.ts"
import { complain, warn } from "./exit.ts"
import { duration, engine, maybe, secretEnv, size, text, toggle } from "./flags.ts"
import { signals } from "./hostStreams.ts"

const flags = {
  cwd: text("cwd", "FOLDER", "Where commands start (default: here)").pipe(Flag.withDefault(".")),
  secretEnv,
  maxMemory: size("max-memory", "Stop a command whose processes together hold more than this: 512M, 2G"),
  longestCall: duration(
    "longest-call",
    "After this long a command goes on as a terminal (default: 50s). 0 means never",
  ),
  keepFor: duration("keep-for", "Keep terminals for this long after the server has gone, for its client's next server"),
  keepAs: maybe(
    text("keep-as", "NAME", "Keep terminals under this name, and claim those that any client has left under it"),
  ),
  showJobs: toggle(
    "show-jobs",
    "Let custody ps, logs, attach and stop reach the jobs, as any process of yours then can",
  ),
  logDir: maybe(text("log-dir", "FOLDER", "Where logs go")),
  engine,
  wrapper: Argument.String("WRAPPER").pipe(
    Argument.withDescription("After --: a sandbox and its arguments, which are put before every command"),
    Argument.variadic(),
  ),
}

/** A result holds its output twice, as text and as data, and Codex cuts one of more than 40,000 bytes. */
const outputBytes = 16 * 1024

const serve = Effect.fnUntraced(function* (options: Command.Command.Config.Infer<typeof flags>) {
  const { wrapper, secretEnv, maxMemory, logDir, engine, keepAs, showJobs } = options
  const directory = resolve(options.cwd)
  if (statSync(directory, { throwIfNoEntry: false })?.isDirectory() !== true) {
    return yield* complain(`--cwd names ${directory}, which is not a folder.`, 2)
  }
  // Clients withhold variables from their servers, and show little of why one has exited.
  for (const name of secretEnv.filter((name) => !(name in process.env)))
    yield* warn(
      `--secret-env names ${name}, which is not set. Commands will not have it, and nothing is masked for it.`,
    )
  const keepForMs = Duration.toMillis(options.keepFor ?? Duration.zero)
  if (keepForMs > longestKeepMs) return yield* complain("--keep-for can be 7 days at most.", 2)
  if (keepAs !== undefined && keepForMs === 0) return yield* complain("--keep-as needs --keep-for.", 2)

  const longestCall = Duration.toMillis(options.longestCall ?? Duration.seconds(50)) || undefined
  // The client is the parent process. A server with a sandbox must not take over a shell that runs outside it.
  const claim = [directory, keepAs ?? process.ppid, ...wrapper]
  const services = hostedLayer(
    {
      engine,
      logDir,
      maxMemory,
      leftovers: "adopt",
      secrets: secretEnv.map((name) => process.env[name] ?? "").filter(Boolean),
      wrap: wrapper.length === 0 ? undefined : (argv) => [...wrapper, ...argv],
      limits: { textBytes: outputBytes, streamBytes: 256 },
    },
    { name: "custody mcp", claim, hint: String(process.ppid), keepForMs, showJobs },
  )
  // The end of stdin interrupts the server's fiber, as a signal and a closed stdout do. Its jobs get their grace.
  const exit = yield* serveMcp({ version: manifest.version, directory, outputBytes, longestCall }).pipe(
    Effect.raceFirst(Stream.runHead(signals(["SIGINT", "SIGTERM", "SIGHUP"]))),
    Effect.raceFirst(Effect.promise(() => once(process.stdout, "error"))),
    Effect.provide(services),
    Effect.forkChild,
    Effect.flatMap(Fiber.await),
  )
  process.stdin.destroy()
  if (Exit.isFailure(exit) && !Cause.hasInterruptsOnly(exit.cause)) {
    yield* complain(Cause.prettyErrors(exit.cause)[0]?.message ?? "The server failed.", 2)
  }
})

export const mcp = Command.make("mcp", flags, serve).pipe(
  Command.withDescription(
    "Give an MCP client a shell and terminals, over stdio. Without --keep-for, they all end when the client goes.",
  ),
  Command.withShortDescription("Give an MCP client a shell and terminals"),
)

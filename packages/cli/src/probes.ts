// Live checks of what an engine guarantees on this machine. Every process that they start ends by itself in seconds.
import { spawn, spawnSync } from "node:child_process"
import { Effect, Schedule, type Scope } from "effect"
import { Shell, type StartError, type StopFailed } from "effect-custody"

export interface Probe {
  readonly claim: string
  readonly holds: (engine: string) => Effect.Effect<boolean, StartError | StopFailed, Shell | Scope.Scope>
}

const isGone = (pid: number): boolean =>
  !/^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout ?? "R")

/** Node has `setsid` on every system, where the program of that name is Linux's alone. */
const findsStray = (environment: string): Probe["holds"] => {
  const script = `const stray = require("child_process").spawn("/bin/sleep", ["5"], { detached: true, stdio: "ignore", env: ${environment} })
    console.log(String(stray.pid)); stray.unref()`
  return () =>
    Shell.use((shell) => shell.run([process.execPath, "-e", script], { linger: 0 })).pipe(
      Effect.map(({ stdout, leftovers }) => leftovers.some(({ pid }) => pid === Number(stdout))),
    )
}

const diesWithHost: Probe["holds"] = Effect.fnUntraced(function* (engine) {
  const args = [process.argv[1] ?? "", "run", "--engine", engine, "-c", "echo $$; exec sleep 10"]
  const host = yield* Effect.acquireRelease(
    Effect.sync(() => spawn(process.execPath, args, { stdio: ["ignore", "pipe", "ignore"] })),
    (child) => Effect.sync(() => child.kill("SIGKILL")),
  )
  const pid = yield* Effect.callback<number>((resume) => {
    host.stdout.once("data", (line) => resume(Effect.succeed(Number(line))))
    host.once("error", () => resume(Effect.succeed(0))).once("close", () => resume(Effect.succeed(0)))
  })
  host.kill("SIGKILL")
  const gone = Effect.sync(() => pid > 0 && isGone(pid))
  return yield* Effect.repeat(gone, { until: (done) => done, times: 60, schedule: Schedule.spaced(50) }).pipe(
    Effect.andThen(gone),
  )
})

export const probes: ReadonlyArray<Probe> = [
  { claim: "finds a process that leaves its session and its parent", holds: findsStray("process.env") },
  { claim: "finds one that also clears its environment", holds: findsStray("{}") },
  { claim: "stops jobs when the host is killed", holds: diesWithHost },
  {
    claim: "reports death by a real-time signal",
    holds: () => Shell.use((shell) => Effect.map(shell.run("kill -37 $$"), ({ status }) => status === "signaled")),
  },
  {
    claim: "lets a job write to /dev/stderr",
    holds: () => Shell.use((shell) => Effect.map(shell.run("echo x >/dev/stderr"), ({ stderr }) => stderr === "x\n")),
  },
  {
    claim: "gives a job a terminal",
    holds: () =>
      Shell.use((shell) => Effect.map(shell.run("test -t 1", { pty: true }), ({ exitCode }) => exitCode === 0)),
  },
  {
    claim: "tells when a job wants input",
    holds: Effect.fnUntraced(function* () {
      const job = yield* Shell.use((shell) => shell.start("read line", { timeout: "10 seconds" }))
      return (yield* job.waitFor({ input: true, timeout: "3 seconds" })).reason === "input"
    }),
  },
  {
    claim: "tells on which ports a job listens",
    holds: Effect.fnUntraced(function* () {
      const server = [process.execPath, "-e", 'require("net").createServer().listen(0, "127.0.0.1")']
      const job = yield* Shell.use((shell) => shell.start(server, { timeout: "10 seconds" }))
      return (yield* job.waitFor({ port: "any" })).reason === "port"
    }),
  },
]

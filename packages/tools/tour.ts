// A short tour on real processes. What it says of a process, it has just asked of `ps`.
import { spawnSync } from "node:child_process"
import { Console, Deferred, Effect, Fiber, Redacted } from "effect"
import { describeEnding, layer, PtyCapture, Shell, TerminalManager } from "effect-custody"

const heading = (text: string): Effect.Effect<void> => Console.log(`\n${text}`)
const say = (text: string): Effect.Effect<void> => Console.log(text.replace(/^/gm, "   "))

const isAlive = (pid: number): boolean =>
  /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout)

const report = (when: string, pids: ReadonlyArray<number>): Effect.Effect<void> =>
  Effect.suspend(() => say(`${when}: ${pids.map((pid) => `${pid} is ${isAlive(pid) ? "alive" : "gone"}`).join(", ")}`))

const interruptATree = Effect.gen(function* () {
  yield* heading("1. Interrupt a caller whose command has two children, one of which ignores SIGTERM.")
  const shell = yield* Shell
  const started = yield* Deferred.make<ReadonlyArray<number>>()
  const caller = yield* Effect.gen(function* () {
    const job = yield* shell.start("sleep 60 & first=$!; trap '' TERM; sleep 60 & echo $$ $first $!; wait", {
      grace: 300,
    })
    const { output } = yield* job.waitFor({ text: "\n" })
    yield* Deferred.succeed(started, output.split(" ").map(Number))
    yield* job.wait
  }).pipe(Effect.scoped, Effect.forkChild)
  const pids = yield* Effect.raceFirst(Deferred.await(started), Effect.as(Fiber.join(caller), []))
  yield* report("Before", pids)
  yield* Fiber.interrupt(caller)
  yield* report("After", pids)
})

const handOff = Effect.gen(function* () {
  yield* heading("2. Hand a job to the service, and close its caller's scope.")
  const shell = yield* Shell
  const job = yield* Effect.scoped(Effect.tap(shell.start(["sleep", "60"]), (job) => job.detach))
  yield* report("After", [job.pid])
  return job
})

const answerAPrompt = Effect.gen(function* () {
  yield* heading("3. Answer a prompt on a terminal.")
  const terminals = yield* TerminalManager
  const job = yield* terminals.start("read -p 'Deploy? [y/n] ' answer; echo You said $answer.", { pty: true })
  yield* job.waitFor({ text: "[y/n]" })
  yield* job.press("y", "Enter")
  yield* job.wait
  yield* say((yield* job.screen).text)
}).pipe(Effect.scoped)

const captureAProgram = Effect.gen(function* () {
  yield* heading("4. Capture cat while a scenario types a line with a secret, and then Ctrl+C.")
  const pty = yield* PtyCapture
  const capture = yield* pty.capture({
    executable: "/bin/cat",
    env: { TOKEN: "made-up-value" },
    secretEnv: ["TOKEN"],
    events: [{ input: "token: made-up-value\r" }, { after: { quietMs: 100 }, keys: ["Ctrl+C"] }],
  })
  yield* say(`${capture.screen.text}\nAfter ${capture.frames.length} frames it ${describeEnding(capture)}.`)
})

const passData = Effect.gen(function* () {
  yield* heading("5. Pass data that holds a secret from one command to another, and then print a result that holds it.")
  const shell = yield* Shell
  const env = { PASSWORD: Redacted.make("made-up-value") }
  const packed = shell.stream('echo "$PASSWORD" > >(sleep 0.3; gzip)', { env })
  const result = yield* shell.run(["gunzip"], { env, stdin: packed })
  yield* say(`As data it is exact: ${result.stdout === "made-up-value\n"}`)
  yield* say(`As JSON it is masked: ${JSON.stringify(result, ["exitCode", "stdout"])}`)
})

const tour = Effect.gen(function* () {
  const job = yield* Effect.gen(function* () {
    yield* interruptATree
    const job = yield* handOff
    yield* answerAPrompt
    yield* captureAProgram
    yield* passData
    yield* heading("6. Shut the service down, which ends the job from step 2.")
    yield* report("Before", [job.pid])
    return job
  }).pipe(Effect.provide(layer({ approved: ["/bin/cat"] })))
  yield* report("After", [job.pid])
  const result = yield* job.wait
  yield* say(`It ${describeEnding(result)}, on the ${result.engine} engine.`)
})

await Effect.runPromise(tour)

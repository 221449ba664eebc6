// Jobs at the far end of real OpenSSH, on loopback.
import { existsSync, realpathSync } from "node:fs"
import { userInfo } from "node:os"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer } from "effect"
import { Shell, TerminalManager } from "effect-custody"
import * as Remote from "effect-custody/remote"
import { interruptedCaller, killedClient, silentLink } from "../../packages/tools/ssh/endings.ts"
import { relayTo } from "../../packages/tools/ssh/relay.ts"
import { serve, sshdPath, startSshd } from "../../packages/tools/ssh/sshd.ts"
import { runTree } from "../../packages/tools/ssh/tree.ts"
import { alive, need, until } from "../support/machine.ts"
import { processes } from "../support/processes.ts"
import { servicesOn, withServices } from "../support/services.ts"

const tree = { isDeaf: true, grace: 200 }

const noneWith = (text, what) => until(() => !processes().some(({ line }) => line.includes(text)), what)

/** Waits until no `ssh` and nothing at the far end is left. The server still runs, so its end is not the reason. */
const allGone = ({ folder }) =>
  Effect.andThen(
    noneWith(`-F ${folder}/`, "ssh to leave"),
    noneWith(`XDG_RUNTIME_DIR=${folder}`, "the far end to leave"),
  )

const test = (name, body) =>
  it.live(name, (context) => {
    for (const program of ["ssh", sshdPath, "setsid"]) need(context, program)
    return withServices(servicesOn(), function* () {
      const sshd = yield* startSshd
      yield* Effect.scoped(Effect.gen(() => body(sshd)))
      yield* allGone(sshd)
    })
  })

const endsTree = Effect.fnUntraced(function* ({ pids, end }) {
  expect(pids.map(alive)).toEqual([true, true])
  yield* end
  yield* until(() => !pids.some(alive), "the tree to end")
})

const connect = (options) => Layer.build(Remote.layer(options))

test("interrupting the caller ends the tree before the interruption returns", function* (sshd) {
  const { pids, end } = yield* interruptedCaller(sshd, tree)
  expect(pids.map(alive)).toEqual([true, true])
  yield* end
  expect(pids.map(alive)).toEqual([false, false])
})

test("killing the client ends the tree", function* (sshd) {
  yield* endsTree(yield* killedClient(sshd, tree))
})

test("a silent link ends the tree and ssh, and fails the caller's job", function* (sshd) {
  // The login has to fit in this time too, on a busy machine.
  const link = yield* silentLink(sshd, { ...tree, linkTimeout: "12 seconds" })
  yield* endsTree(link)
  expect(yield* Fiber.join(link.caller)).toMatchObject({
    status: "failed",
    error: { reason: "LinkLost", message: expect.stringContaining("was silent for 12000 ms") },
  })
  yield* allGone(sshd)
})

test("a detached terminal outlives a cut link and is found again, and another job does not", function* (sshd) {
  const relay = yield* relayTo(sshd.port)
  const command = sshd.ssh(serve, { port: relay.port })
  const options = { command, client: "app", keepFor: "1 minute", linkTimeout: "2 minutes" }
  const pid = yield* Effect.scoped(
    Effect.gen(function* () {
      const services = yield* connect(options)
      const terminals = Context.get(services, TerminalManager)
      const script = "echo before; read -t 120 word; echo got $word"
      const dev = yield* terminals.start(["bash", "-c", script], { name: "dev", pty: true })
      yield* Effect.andThen(dev.expect({ text: "before" }), dev.detach)

      const { caller, pids } = yield* Effect.provideContext(runTree(tree), services)
      yield* endsTree({ pids, end: Effect.sync(relay.cut) })
      expect((yield* Fiber.join(caller)).error.reason).toBe("LinkLost")
      // The same layer logs in again.
      expect(yield* (yield* terminals.get("dev")).info).toMatchObject({ status: "running" })
      return dev.pid
    }),
  )

  const terminals = Context.get(yield* connect(options), TerminalManager)
  const dev = yield* terminals.get("dev")
  expect([dev.pid, alive(pid)]).toEqual([pid, true])
  yield* dev.write("back\r")
  expect(yield* dev.wait).toMatchObject({ exitCode: 0, text: "before\nback\ngot back\n" })
  // With nothing to keep, the far end's daemon leaves.
  yield* terminals.remove("dev")
})

test("a job gets the environment and the folder of the login, and not the caller's", function* ({ ssh, folder }) {
  const shell = Context.get(yield* connect({ command: ssh(serve) }), Shell)
  const { homedir } = userInfo()
  expect(yield* shell.string(["pwd", "-P"])).toBe(existsSync(homedir) ? realpathSync(homedir) : "/")
  expect(process.env.VITEST).toBe("true")
  const echo = 'echo "$HOME ${SSH_CONNECTION%% *} ${VITEST-unset} $GIVEN"'
  expect(yield* shell.string(echo, { env: { GIVEN: "given" } })).toBe(`${folder} 127.0.0.1 unset given`)

  const moved = Context.get(yield* connect({ command: ssh(`cd ${folder} && ${serve}`) }), Shell)
  expect(yield* moved.string(["pwd", "-P"], { cwd: "bin" })).toBe(realpathSync(`${folder}/bin`))
})

for (const { what, line = serve, key, message } of [
  { what: "a banner from the far shell", line: `echo Welcome home; ${serve}`, message: /began with "Welcome home"/ },
  { what: "a wrong key", key: "stranger", message: /Permission denied \(publickey\)/ },
  { what: "a missing custody", line: `PATH=/nowhere ${serve}`, message: /said: .*custody/ },
]) {
  test(`${what} is a typed error that names it`, function* ({ ssh }) {
    const error = yield* Effect.flip(connect({ command: ssh(line, { key }) }))
    expect(error).toMatchObject({ _tag: "Unavailable", reason: "Remote", message: expect.stringMatching(message) })
  })
}

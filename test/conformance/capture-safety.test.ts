import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { afterAll, beforeAll, vi } from "vitest"
import { Capture, PtyCapture } from "effect-custody"
import { alive } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"
import { needsNearHost } from "../support/transports.ts"
import { capture, captureApproved, dataOf, pidsIn, program, sh } from "./capture/support.ts"

const secret = "made-up-value-42"

beforeAll(() => void vi.stubEnv("HOST_TOKEN", secret).stubEnv("HOST_PLAIN", "plain").stubEnv("WITHHELD", "withheld"))
afterAll(() => void vi.unstubAllEnvs())

onEachEngine((declare) => {
  const test = (name, body, options = {}) => declare(name, body, { approved: ["/bin/sh"], grace: 200, ...options })

  declare(
    "nothing is approved by default, and approving for one call approves for no other",
    function* ({ folder, jobs, context }) {
      needsNearHost(context)
      const scenario = sh(": >ran", { cwd: folder })
      expect(yield* Effect.flip(capture(scenario))).toMatchObject({ _tag: "Refused", reason: "NotApproved" })
      expect([existsSync(join(folder, "ran")), yield* jobs.list()]).toEqual([false, []])
      expect((yield* captureApproved(scenario)).exitCode).toBe(0)
      expect((yield* Effect.flip(capture(scenario))).reason).toBe("NotApproved")
      expect(yield* Effect.flip(PtyCapture.approving(["sh"]))).toMatchObject({ field: "approved.0" })
    },
  )

  test("links are compared by what they lead to, and the approved path is what runs", function* ({ folder }) {
    symlinkSync("/bin/sh", join(folder, "alias"))
    symlinkSync("/bin/cat", join(folder, "sh"))
    const byLink = yield* capture(sh("echo $0", { executable: join(folder, "alias") }))
    expect(byLink).toMatchObject({ executable: "/bin/sh", screen: { text: "/bin/sh" } })
    expect((yield* Effect.flip(capture({ executable: join(folder, "sh") }))).reason).toBe("NotApproved")
    const pty = yield* PtyCapture.approving([join(folder, "alias")])
    expect((yield* pty.capture(sh("exit 3"))).exitCode).toBe(3)
  })

  test("no shell reads the arguments, or a file without #!", function* ({ folder, context }) {
    needsNearHost(context)
    const echoed = yield* captureApproved({ executable: "/bin/echo", args: ["$(touch x); *"], cwd: folder })
    expect(echoed.screen.text).toBe("$(touch x); *")
    writeFileSync(join(folder, "script"), ": >x\n", { mode: 0o755 })
    const error = yield* Effect.flip(captureApproved({ executable: join(folder, "script"), cwd: folder }))
    expect(error).toMatchObject({ _tag: "SpawnError", reason: "NotExecutable" })
    expect(readdirSync(folder)).toEqual(["script"])
  })

  test(
    "only listed variables are inherited, and none that the layer withholds",
    function* () {
      const inheritEnv = ["HOST_PLAIN", "WITHHELD", "UNSET"]
      const result = yield* captureApproved({ executable: "/usr/bin/env", inheritEnv, env: { OWN: "1" } })
      const variables = dataOf(result)
        .trim()
        .split("\r\n")
        .filter((line) => !line.startsWith("EFFECT_CUSTODY_"))
      expect(variables.toSorted()).toEqual(["HOST_PLAIN=plain", "OWN=1", "TERM=xterm-256color"])
    },
    { inheritEnv: true, unattended: true, env: { LAYERS: "1", WITHHELD: undefined } },
  )

  test(
    "the layer's defaults do not weaken a capture",
    function* () {
      const result = yield* capture(sh("trap '' HUP; sleep 30 & echo 中 pid $!; sleep 0.05"))
      expect(result).toMatchObject({ status: "exited", screen: { text: expect.stringMatching(/^中/) } })
      expect(pidsIn(dataOf(result)).map(alive)).toEqual([false])
    },
    { timeout: 1, idleTimeout: 1, leftovers: "release", encoding: "gbk", pty: false, linger: 0 },
  )

  test("a secret printed one byte at a time is masked", function* ({ context }) {
    const result = yield* program(context, "trickle", { env: { TEXT: secret }, secretEnv: ["TEXT"] })
    // A stalled program's first three bytes are let through.
    expect(dataOf(result)).toMatch(/^(?:m|ma|mad)?\[REDACTED\]$/)
  })

  test("an inherited secret is in no frame, screen, argument, warning, log or file", function* ({ jobs }) {
    const script = String.raw`trap '' HUP; printf '\033]0;%s\007%s\n' $HOST_TOKEN $HOST_TOKEN; sh -c 'sleep 30; :' ${secret} &`
    const events = [{ marker: `at ${secret}` }, { after: { text: secret } }]
    const result = yield* capture(sh(script, { inheritEnv: ["PATH", "HOST_TOKEN"], secretEnv: ["HOST_TOKEN"], events }))
    expect(result).toMatchObject({ unreached: [], screen: { text: "[REDACTED]", title: "[REDACTED]" } })
    expect(result.warnings.join()).toContain("[REDACTED]")
    const [job] = yield* jobs.list()
    const logs = readdirSync(dirname(job.logPath)).map((name) => readFileSync(join(dirname(job.logPath), name), "utf8"))
    const stored = [yield* Capture.format(result), yield* Capture.format(result, "asciicast-v3"), JSON.stringify(job)]
    expect([...stored, ...logs].join()).not.toContain(secret)
  })

  test("a secret typed in pieces reaches the program, and no frame", function* () {
    const events = [
      { after: { text: "ready" }, input: "<made-up" },
      { keys: "-value".split("") },
      { input: "-42>\r" },
      { input: Redacted.make("second-one\r") },
    ]
    const script = `stty -echo; echo ready; read a; read b; echo \${#a} \${#b}`
    const streamed: Array<unknown> = []
    const onFrame = (frame) => Effect.sync(() => void streamed.push(frame))
    const result = yield* capture(sh(script, { secrets: [secret], events }), { onFrame })
    expect(result.screen.text).toBe("ready\n18 10")
    expect(dataOf(result, "input")).toBe("<[REDACTED]>\r[REDACTED]\r")
    expect(streamed).toEqual(result.frames)
  })

  test("a secret that cursor movements split is masked in the frames", function* () {
    const script = String.raw`printf 'a made-\033[8Gup\033[?25l-value-42 z'`
    const result = yield* capture(sh(script, { secrets: [secret] }))
    expect(dataOf(result)).toBe("a [REDACTED]\x1b[8G\x1b[?25l z")
  })

  test("errors hold no secret, and a misspelt secretEnv is one", function* () {
    const secrets = { env: { TOKEN: secret }, secretEnv: ["TOKEN"] }
    for (const scenario of [{ executable: `/bin/${secret}` }, { executable: "/bin/sh", cwd: `/${secret}` }]) {
      const { message } = yield* Effect.flip(capture({ ...scenario, ...secrets }))
      expect(message).toContain("/[REDACTED]")
      expect(message).not.toContain(secret)
    }
    expect(yield* Effect.flip(capture(sh(":", { ...secrets, secretEnv: ["TOKNE"] })))).toMatchObject({
      field: "secretEnv.0",
    })
  })
})

// The documented sandboxes hide the sockets, through which a job could run commands outside them.
import { existsSync, mkdirSync, mkdtempSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { layer } from "effect-custody"
import * as Remote from "effect-custody/remote"
import { afterEach, beforeEach, vi } from "vitest"
import { sandbox } from "../../docs/examples/sandbox.ts"
import { daemonsOf } from "../hosts/support/runtime.ts"
import { allGone } from "../hosts/support/waiting.ts"
import { knockAt } from "../support/knock.ts"
import { need, root, untilFile } from "../support/machine.ts"
import { withServices } from "../support/services.ts"

const recipes = {
  "sandbox.ts": sandbox({ network: true }),
  "sandbox.sh": (argv, { cwd }) => ["bash", join(root, "docs/examples/sandbox.sh"), cwd, ...argv],
}

const servers = {
  "the daemon": () => Remote.layer({ daemon: true }),
  "a host that serves": () => Layer.provideMerge(Remote.serve, layer()),
}

let [above, runtime, sockets] = ["", "", ""]

// The runtime folder is outside /tmp, which the sandboxes hide anyway.
beforeEach((context) => {
  for (const program of ["bwrap", "python3"]) need(context, program)
  above = mkdtempSync("/var/tmp/custody-run-")
  mkdirSync((runtime = join(above, "run")))
  sockets = join(runtime, "effect-custody")
  vi.stubEnv("XDG_RUNTIME_DIR", runtime)
})

afterEach(async () => {
  vi.unstubAllEnvs()
  await allGone(daemonsOf(runtime))
  rmSync(above, { recursive: true, force: true })
})

describe.each(Object.entries(recipes))("a job in %s", (_, wrap) => {
  it.live.each(Object.entries(servers))("cannot reach %s, wherever its project is", ([, server]) =>
    withServices(server(), function* ({ shell, folder }) {
      const link = join(folder, "link")
      symlinkSync(above, link)
      const [knock, linked] = [knockAt(sockets), knockAt(sockets, "run/effect-custody")]
      expect(yield* shell.string(`${knock}; ${linked}`, { cwd: above })).toBe("reached\nreached")
      for (const cwd of [folder, above, runtime, sockets]) {
        expect([cwd, yield* shell.string(knock, { cwd, wrap })]).toEqual([cwd, "hidden"])
      }
      expect(yield* shell.string(`touch written; ${linked}`, { cwd: link, wrap })).toBe("hidden")
      expect(existsSync(join(above, "written"))).toBe(true)
    }),
  )

  it.live("cannot reach a socket that is made later in its project", () =>
    withServices(layer(), function* ({ shell }) {
      const job = yield* shell.start(`echo begun; ${untilFile("knock")}; sh knock`, { cwd: above, wrap })
      yield* job.expect({ text: "begun" })
      yield* Layer.build(servers["a host that serves"]())
      writeFileSync(join(above, "draft"), knockAt(sockets))
      yield* Effect.orDie(shell.string("mv draft knock", { cwd: above }))
      expect((yield* job.wait).stdout).toBe("begun\nhidden\n")
      expect(statSync(sockets).mode & 0o777).toBe(0o700)
    }),
  )

  it.live("does not see the folder of sockets in /tmp, when that is its project", () =>
    withServices(layer(), function* ({ shell }) {
      // An outer sandbox gives this test a /tmp of its own, with a file for a socket. The checkout may be in /tmp.
      const outer = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/tmp", "--ro-bind", root, root, "--chdir", "/tmp"]
      const folder = `/tmp/effect-custody-${process.getuid()}-sockets`
      const prepare = ["sh", "-c", `mkdir ${folder} && touch seen ${folder}/socket && exec "$@"`, "sh"]
      const inner = wrap(["sh", "-c", `ls seen; ls -A ${folder}`], { cwd: "/tmp" })
      expect(yield* shell.string([...outer, ...prepare, ...inner])).toBe("seen")
    }),
  )
})

// What the model is told when a wait gives up.
import { expect, it } from "@effect/vitest"
import { servicesOn, withServices } from "../../support/services.ts"
import { makeHost } from "./harness.ts"

it.live("a wait that times out on a silent terminal names buffering, and pty as a cure", () =>
  withServices(servicesOn(), function* ({ folder }) {
    const { call } = yield* makeHost(folder)
    const reply = yield* call("terminal_start", { command: "sleep 60", wait: { text: "ready", timeout: 10 } })
    expect(reply).toMatch(/Gave up waiting.*buffer.*pty/)
  }),
)

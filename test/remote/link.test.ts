// What a link carries, and what it refuses.
import { expect, it } from "@effect/vitest"
import * as Remote from "effect-custody/remote"
import { withServices } from "../support/services.ts"
import { ownRuntimeFolder, serveCommand } from "../support/transports.ts"

ownRuntimeFolder()

it.live("a job gets the far end's environment and folder", () =>
  withServices(Remote.layer({ command: ["env", "-C", "/usr", "FAR=away", ...serveCommand()] }), function* ({ shell }) {
    expect(yield* shell.string("echo $FAR $PWD", { cwd: "bin" })).toBe("away /usr/bin")
  }),
)

// A person's keys.
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { onEachEngine } from "../support/services.ts"

onEachEngine((test) => {
  test("type masks the line that a program hides, and no other", function* ({ terminals }) {
    const script = `read -rt 60 -p 'Name: ' name; read -rst 60 -p 'Password: ' word; echo; echo "got $name $word"`
    const job = yield* terminals.start(script, { pty: true, shell: "bash" })
    yield* Effect.andThen(job.expect({ text: "Name:" }), job.type("Ada Lovelace\r"))
    yield* Effect.andThen(job.expect({ text: "Password:" }), job.type(Buffer.from("correct-horse\r")))
    expect((yield* job.wait).text).toContain("got Ada Lovelace [REDACTED]")
    expect((yield* Effect.flip(job.type("late\r")))._tag).toBe("JobEnded")
  })
})

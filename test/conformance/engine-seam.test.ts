import { describe, it } from "vitest"
import { engines } from "../support/engines.ts"
import { need } from "../support/machine.ts"
import { cases } from "./engine/cases.ts"
import { runCase } from "./engine/harness.ts"

describe.for(engines)("the $name engine", ({ make }) => {
  describe.for(Object.entries(cases))("%s", ([, bodies]) => {
    for (const [name, body] of Object.entries(bodies)) {
      it(name, (context) => {
        for (const program of ["bash", "perl", "ps"]) need(context, program)
        return runCase(make, body, context)
      })
    }
  })
})

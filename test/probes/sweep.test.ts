// The sweeps that are quick enough for every run. `sweep.slow.test.ts` has the rest.
import { quick, sweepOnFakeEngine } from "./sweeps.ts"

for (const name of quick) sweepOnFakeEngine(name, ["interrupt"])

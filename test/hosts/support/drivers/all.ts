import { openAi } from "./ai.ts"
import { openOpenCode } from "./opencode.ts"
import { openPi } from "./pi.ts"

/** The hosts that run the tools in their own process. */
export const ownHosts = [
  ["OpenCode", openOpenCode],
  ["pi", openPi],
  ["effect/ai", openAi],
]

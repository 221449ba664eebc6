// A bundler takes along what is imported, and no other file. So the build replaces this module's output with one that
// holds the helpers themselves.

/** Each helper by its path in the package, deflated and in base64. */
export const embedded: Readonly<Record<string, string>> = {}

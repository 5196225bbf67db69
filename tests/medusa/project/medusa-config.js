const { defineConfig } = require("@medusajs/framework/utils")

// With no Redis, Medusa keeps its events, locks and workflows in memory.
module.exports = defineConfig({
  admin: { disable: true },
  projectConfig: {
    databaseUrl: process.env.DATABASE_URL,
    databaseDriverOptions: { connection: { ssl: false } },
    http: { jwtSecret: process.env.SHOP_SECRET, cookieSecret: process.env.SHOP_SECRET },
  },
  modules: [
    {
      resolve: "@medusajs/medusa/payment",
      options: {
        webhook_delay: 1,
        providers: [{ resolve: require.resolve("./gateway"), id: "test" }],
      },
    },
  ],
})

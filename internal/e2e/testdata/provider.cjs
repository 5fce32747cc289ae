// A real OpenID provider on loopback, which prints its issuer URL. Whoever comes is
// the person that their "who" cookie names.
const http = require("node:http");

const [library, relay, secret] = process.argv.slice(2);
const server = http.createServer().listen(0, "127.0.0.1", async () => {
  const { default: Provider } = await import(library);
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "perch", client_secret: secret, redirect_uris: [`${relay}/auth/callback`] }],
    claims: { email: ["email", "email_verified"] },
    cookies: { keys: [secret] },
    features: { devInteractions: { enabled: false } },
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: sub, email_verified: true }) }),
  });
  provider.use(async (context, next) => {
    if (!context.path.startsWith("/interaction/")) return next();
    const accountId = context.cookies.get("who", { signed: false });
    const grant = new provider.Grant({ accountId, clientId: "perch" });
    grant.addOIDCScope((await provider.interactionDetails(context.req, context.res)).params.scope);
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    context.redirect(await provider.interactionResult(context.req, context.res, result));
  });
  server.on("request", provider.callback());
  console.log(`issuer ${issuer}`);
});

/** Encapsulated requests and responses (RFC 9458, section 4), on `hpke` and Web Crypto. */

import { concatBytes } from "@noble/hashes/utils.js";
import { AEAD_AES_128_GCM, CipherSuite, KDF_HKDF_SHA256, KEM_DHKEM_X25519_HKDF_SHA256 } from "hpke";
import { fromHex, toUtf8 } from "../bytes.js";
import type { Descriptors } from "../descriptors.js";

const RESPONSE_NONCE_BYTES = 16;

export interface SealedRequest {
  body: Uint8Array<ArrayBuffer>;
  /** Throws for a response that is not the gateway's to this request. */
  open(response: Uint8Array): Promise<Uint8Array>;
}

/** Each call makes a new ephemeral key. */
export async function sealRequest(
  key: NonNullable<Descriptors["key"]>,
  request: Uint8Array,
): Promise<SealedRequest> {
  const suite = new CipherSuite(KEM_DHKEM_X25519_HKDF_SHA256, KDF_HKDF_SHA256, AEAD_AES_128_GCM);
  const header = fromHex(key.header);
  const { encapsulatedSecret, ctx } = await suite.SetupSender(
    await suite.DeserializePublicKey(fromHex(key.public_key)),
    { info: concatBytes(toUtf8("message/bhttp request\0"), header) },
  );
  return {
    body: new Uint8Array(concatBytes(header, encapsulatedSecret, await ctx.Seal(request))),
    async open(response) {
      const kdf = KDF_HKDF_SHA256();
      const aead = AEAD_AES_128_GCM();
      const secret = await ctx.Export(toUtf8("message/bhttp response"), RESPONSE_NONCE_BYTES);
      const salt = concatBytes(encapsulatedSecret, response.subarray(0, RESPONSE_NONCE_BYTES));
      const extracted = await kdf.Extract(salt, secret);
      return aead.Open(
        await kdf.Expand(extracted, toUtf8("key"), aead.Nk),
        await kdf.Expand(extracted, toUtf8("nonce"), aead.Nn),
        new Uint8Array(),
        response.slice(RESPONSE_NONCE_BYTES),
      );
    },
  };
}

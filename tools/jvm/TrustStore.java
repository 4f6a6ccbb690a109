import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;

/** java TrustStore.java BUNDLE.pem STORE: keytool would take only a bundle's first certificate. */
class TrustStore {
    public static void main(String[] paths) throws Exception {
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null);
        try (var bundle = new FileInputStream(paths[0]);
                var out = new FileOutputStream(paths[1])) {
            for (Certificate each : CertificateFactory.getInstance("X.509").generateCertificates(bundle)) {
                store.setCertificateEntry("authority " + store.size(), each);
            }
            store.store(out, new char[0]);
        }
    }
}

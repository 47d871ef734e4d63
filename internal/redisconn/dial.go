package redisconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
)

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// newDialer uses TLS unless config is nil. A server's certificate must name the
// host dialled or one of the seeds: sentinels and Cluster nodes announce IP
// addresses, which few certificates list.
func newDialer(config *tls.Config, caFile string, seeds []string) (dialer, error) {
	if config == nil {
		if caFile != "" {
			return nil, errors.New("a CA file is set, but the URL does not ask for TLS: use rediss://")
		}
		return new(net.Dialer).DialContext, nil
	}
	roots, err := readAuthorities(caFile)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		own := config.Clone()
		if host := hostOf(addr); net.ParseIP(host) == nil {
			own.ServerName = host
		}
		if !config.InsecureSkipVerify {
			own.InsecureSkipVerify = true // Only the built-in check, which takes one name.
			own.VerifyConnection = func(state tls.ConnectionState) error {
				return verify(state.PeerCertificates, roots, addr, seeds)
			}
		}
		return (&tls.Dialer{Config: own}).DialContext(ctx, network, addr)
	}, nil
}

func verify(chain []*x509.Certificate, roots *x509.CertPool, addr string, seeds []string) error {
	opts := x509.VerifyOptions{DNSName: hostOf(addr), Roots: roots, Intermediates: x509.NewCertPool()}
	if i := slices.IndexFunc(seeds, func(seed string) bool { return chain[0].VerifyHostname(hostOf(seed)) == nil }); i >= 0 {
		opts.DNSName = hostOf(seeds[i])
	}
	if opts.DNSName == "" { // which would match any certificate
		return fmt.Errorf("no host in %q to check the certificate against", addr)
	}
	for _, certificate := range chain[1:] {
		opts.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(opts); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}

// readAuthorities returns nil, which means the system's, for no file.
func readAuthorities(caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("read the CA file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return roots, nil
}

package sandbox

import (
	"bytes"
	"net"
	"strings"
	"time"
)

// SlowLink starts a relay to the cluster that delays every byte by half of roundTrip, each way.
// It gives a kubeconfig of the cluster's with the relay's address.
func (c *Cluster) SlowLink(kubeconfig []byte, roundTrip time.Duration) ([]byte, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c.fleet.cleanups.add(func() { _ = listener.Close() })
	address := strings.TrimPrefix(c.Config.Host, "https://")
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", address); err != nil {
				_ = near.Close()
			} else {
				go delay(far, near, roundTrip/2)
				go delay(near, far, roundTrip/2)
			}
		}
	}()
	return bytes.ReplaceAll(kubeconfig, []byte(address), []byte(listener.Addr().String())), nil
}

// delay keeps reading while it waits, as a long wire does.
func delay(to, from net.Conn, by time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 1024)
	go func() {
		defer close(wire)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			wire <- packet{bytes.Clone(buffer[:n]), time.Now().Add(by)}
		}
	}()
	defer to.Close()
	for p := range wire {
		time.Sleep(time.Until(p.due))
		// The other direction notices a connection that has gone.
		_, _ = to.Write(p.data)
	}
}

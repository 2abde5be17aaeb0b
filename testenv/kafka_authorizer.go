package testenv

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/memvigil/memvigil/internal/pause"
)

// authorizerSettings deny what no ACL allows, but to the listeners with no login.
const authorizerSettings = `authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=false
super.users=User:ANONYMOUS
`

// PasswordOf returns the password of one of KafkaOptions.Users.
func (s *KafkaServer) PasswordOf(user string) string { return s.Password + user }

func (s *KafkaServer) plainUsers() string {
	var users strings.Builder
	for _, user := range s.options.Users {
		fmt.Fprintf(&users, " user_%s=%q", user, s.PasswordOf(user))
	}
	return users.String()
}

// Allow adds ACLs, and returns once the broker goes by them.
func (s *KafkaServer) Allow(ctx context.Context, acls ...kafka.ACLEntry) error {
	return s.administer(func(admin *kafka.Client) error {
		response, err := admin.CreateACLs(ctx, &kafka.CreateACLsRequest{ACLs: acls})
		if err != nil {
			return err
		}
		if err := errors.Join(response.Errors...); err != nil {
			return err
		}
		return awaitACLs(ctx, admin, acls, true)
	})
}

// Revoke removes ACLs, and returns once the broker goes without them.
func (s *KafkaServer) Revoke(ctx context.Context, acls ...kafka.ACLEntry) error {
	return s.administer(func(admin *kafka.Client) error {
		var request kafka.DeleteACLsRequest
		for _, acl := range acls {
			request.Filters = append(request.Filters, kafka.DeleteACLsFilter(filterOf(acl)))
		}
		if _, err := admin.DeleteACLs(ctx, &request); err != nil {
			return err
		}
		return awaitACLs(ctx, admin, acls, false)
	})
}

func (s *KafkaServer) administer(do func(*kafka.Client) error) error {
	transport := &kafka.Transport{}
	defer transport.CloseIdleConnections()
	return do(&kafka.Client{Addr: kafka.TCP(s.Brokers...), Transport: transport, Timeout: time.Minute})
}

func filterOf(acl kafka.ACLEntry) kafka.ACLFilter {
	return kafka.ACLFilter{
		ResourceTypeFilter: acl.ResourceType, ResourceNameFilter: acl.ResourceName, ResourcePatternTypeFilter: acl.ResourcePatternType,
		PrincipalFilter: acl.Principal, HostFilter: acl.Host, Operation: acl.Operation, PermissionType: acl.PermissionType,
	}
}

func awaitACLs(ctx context.Context, admin *kafka.Client, acls []kafka.ACLEntry, present bool) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for len(acls) > 0 {
		response, err := admin.DescribeACLs(ctx, &kafka.DescribeACLsRequest{Filter: filterOf(acls[0])})
		if err != nil {
			return err
		}
		if (len(response.Resources) > 0) == present {
			acls = acls[1:]
		} else if err := pause.For(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

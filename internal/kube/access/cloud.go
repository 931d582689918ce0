package access

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/oauth2/google"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/download"
	"github.com/edict/edict/internal/problem"
)

const (
	tokenTimeout = 20 * time.Second
	renewEarly   = 5 * time.Minute
	// eksLifetime is how long EKS accepts a signed request.
	eksLifetime = 15 * time.Minute
	// aksScope names the application that stands for every AKS cluster.
	aksScope = "6dae42f8-4368-4678-94ff-3960e28e3630/.default"
)

type provider struct {
	// hosts is the domain under which the cloud itself runs API servers.
	hosts string
	token func(context.Context, libv1.WorkloadIdentity) (*oauth2.Token, error)
}

func providers() map[string]provider {
	return map[string]provider{"AWS": {"*.eks.amazonaws.com", awsToken}, "GCP": {"*.gke.goog", gcpToken}, "Azure": {"*.azmk8s.io", azureToken}}
}

// cloudTokens asks anew each time. The connection keeps the answer.
type cloudTokens struct{ identity libv1.WorkloadIdentity }

func (c cloudTokens) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), tokenTimeout)
	defer cancel()
	token, err := providers()[c.identity.Provider].token(ctx, c.identity)
	if err != nil {
		return nil, fmt.Errorf("no token from %s: %s", c.identity.Provider, problem.Line(download.Scrub(err, "", ""), 500))
	}
	return &oauth2.Token{AccessToken: token.AccessToken, Expiry: token.Expiry.Add(-min(renewEarly, time.Until(token.Expiry)/2))}, nil
}

// awsToken is a signed question to STS of who is asking, which EKS sends on.
func awsToken(ctx context.Context, identity libv1.WorkloadIdentity) (*oauth2.Token, error) {
	config, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(identity.AWS.Region))
	if err != nil {
		return nil, err
	} else if config.Region == "" {
		return nil, errors.New("set spec.workloadIdentity.aws.region, or AWS_REGION for the hub")
	} else if role := identity.AWS.RoleARN; role != "" {
		config.Credentials = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), role, func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName, o.Duration = edictv1.FieldManager, time.Hour })
	}
	config.Credentials = aws.NewCredentialsCache(config.Credentials)
	credentials, err := config.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	request, err := sts.NewPresignClient(sts.NewFromConfig(config)).PresignGetCallerIdentity(ctx, &sts.GetCallerIdentityInput{}, sts.WithPresignClientFromClientOptions(sts.WithAPIOptions(
		smithyhttp.SetHeaderValue("x-k8s-aws-id", identity.AWS.ClusterName), smithyhttp.SetHeaderValue("X-Amz-Expires", fmt.Sprint(eksLifetime.Seconds())))))
	if err != nil {
		return nil, err
	}
	return &oauth2.Token{AccessToken: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(request.URL)), Expiry: problem.Earlier(time.Now().Add(eksLifetime), credentials.Expires)}, nil
}

func gcpToken(ctx context.Context, _ libv1.WorkloadIdentity) (*oauth2.Token, error) {
	tokens, err := google.DefaultTokenSource(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return nil, err
	}
	return tokens.Token()
}

func azureToken(ctx context.Context, identity libv1.WorkloadIdentity) (*oauth2.Token, error) {
	// The kubelet replaces it, so it is read each time.
	assertion, err := os.ReadFile(os.Getenv("AZURE_FEDERATED_TOKEN_FILE"))
	if err != nil {
		return nil, fmt.Errorf("AZURE_FEDERATED_TOKEN_FILE: %w; give the hub's Pods the label azure.workload.identity/use", err)
	}
	authority := strings.TrimSuffix(cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"), "https://login.microsoftonline.com"), "/")
	return (&clientcredentials.Config{
		ClientID: identity.Azure.ClientID, TokenURL: authority + "/" + url.PathEscape(identity.Azure.TenantID) + "/oauth2/v2.0/token", Scopes: []string{aksScope}, AuthStyle: oauth2.AuthStyleInParams,
		EndpointParams: url.Values{"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"}, "client_assertion": {strings.TrimSpace(string(assertion))}},
	}).Token(ctx)
}

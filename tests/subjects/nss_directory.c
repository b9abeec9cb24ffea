// A name service module with one user, who stands in for those of LDAP or SSSD.
#include <nss.h>
#include <pwd.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define ID 54321
#define OTHER_GROUP 54322

enum nss_status _nss_directory_getpwuid_r(uid_t uid, struct passwd *user, char *buffer, size_t size, int *error)
{
	*user = (struct passwd){ "remote", "x", ID, ID, "", "/home/remote", "/bin/sh" };
	return uid == ID ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}

enum nss_status _nss_directory_getpwnam_r(const char *name, struct passwd *user, char *buffer, size_t size,
					  int *error)
{
	return _nss_directory_getpwuid_r(strcmp(name, "remote") ? 0 : ID, user, buffer, size, error);
}

enum nss_status _nss_directory_initgroups_dyn(const char *name, gid_t group, long *count, long *room,
					      gid_t **groups, long limit, int *error)
{
	if (strcmp(name, "remote") || *count == *room)
		return NSS_STATUS_NOTFOUND;
	(*groups)[(*count)++] = OTHER_GROUP;
	return NSS_STATUS_SUCCESS;
}
